package dbtest

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

// Record is what the wrappers recorded of a request.
type Record struct {
	Calls []evidence.Call
	Waits []evidence.ResourceWait
}

// RecordOf returns the record of the request of ctx, so far.
func RecordOf(ctx context.Context) Record {
	r := request.From(ctx)
	return Record{r.Calls(), r.ResourceWaits()}
}

// Do runs a job as a request, and returns its record.
func Do(rig *proftest.Rig, name string, job func(context.Context)) (record Record) {
	_ = rig.Do(context.Background(), name, func(ctx context.Context) error {
		job(ctx)
		record = RecordOf(ctx)
		return nil
	})
	return record
}

// Go is Do on a new goroutine. It returns the request's context, and a function
// that waits for its end.
func Go(rig *proftest.Rig, name string, job func(context.Context)) (ctx context.Context, wait func() Record) {
	begun, done := make(chan context.Context), make(chan Record, 1)
	go func() { done <- Do(rig, name, func(ctx context.Context) { begun <- ctx; job(ctx) }) }()
	return <-begun, func() Record { return <-done }
}

// Wait returns the request's wait for a noun such as "a connection", or a zero value.
func (r Record) Wait(noun string) evidence.ResourceWait {
	for _, w := range r.Waits {
		if w.Noun == noun {
			return w
		}
	}
	return evidence.ResourceWait{}
}

// Holders spells out who held units at the end of a wait, as "units name: call".
func Holders(w evidence.ResourceWait) string {
	var list []string
	for _, h := range w.Holders {
		if h.Units == 0 {
			continue
		}
		text := fmt.Sprintf("%d %s", h.Units, h.Name)
		if h.Call != nil {
			text += ": " + h.Call.What
		}
		list = append(list, text)
	}
	slices.Sort(list)
	return strings.Join(list, ", ")
}

// Has reports whether a stack has a function whose name contains a text.
func Has(s report.Stack, function string) bool {
	return slices.ContainsFunc(s, func(f *report.Frame) bool { return strings.Contains(f.Func, function) })
}

// WantNoSecret closes the profiler. No file of its, nor its log, may have the
// word "secret", and some file must have the text that was to be saved.
func WantNoSecret(t testing.TB, rig *proftest.Rig, saved string) {
	t.Helper()
	Must(t, rig.Close())
	all := []byte(rig.Log())
	Must(t, filepath.WalkDir(rig.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if unzip, notGzip := gzip.NewReader(bytes.NewReader(data)); notGzip == nil {
			data, err = io.ReadAll(unzip)
		}
		all = append(all, data...)
		return err
	}))
	if i := bytes.Index(bytes.ToLower(all), []byte("secret")); i >= 0 {
		t.Errorf("a secret was kept: %q", all[max(0, i-100):min(len(all), i+100)])
	}
	if !bytes.Contains(all[len(rig.Log()):], []byte(saved)) {
		t.Errorf("no file has %q", saved)
	}
}
