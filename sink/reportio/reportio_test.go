package reportio_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/reportio"
)

func ExampleRead() {
	file, err := os.Open("../../internal/format/pproffmt/testdata/v1-request.pb.gz")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	r, err := reportio.Read(file)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(r.Name+":", r.Verdict)
	// Output: GET /orders/{id}: 8.9 s of 10.2 s waiting for a database/sql connection at orders.go:88
}

// A sink that keeps a page for each slow request.
func ExampleWrite() {
	pages := sink.Func(func(_ context.Context, c sink.Capture) error {
		var page bytes.Buffer
		if err := reportio.Write(&page, c.Report, "html"); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join("/srv/slow", c.Report.ID+".html"), page.Bytes(), 0o600)
	})
	prof, err := tailprof.New(tailprof.Config{Sinks: []sink.Sink{pages}})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()
}

func TestWriteAndReadBack(t *testing.T) {
	want := formattest.ReportWithCulprit()
	for _, name := range format.Names() {
		var file bytes.Buffer
		if err := reportio.Write(&file, want, strings.ToUpper(name)); err != nil || file.Len() == 0 {
			t.Fatalf("%s: %d bytes, %v", name, file.Len(), err)
		}
		if got, err := reportio.Read(&file); (name == "pprof") != (err == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v, %v", name, got, err)
		}
	}
	if err := reportio.Write(io.Discard, want, "png"); !strings.Contains(fmt.Sprint(err), "want one of pprof") || reportio.Write(io.Discard, nil, "text") == nil {
		t.Errorf("an unknown format: %v; or no report is no error", err)
	}
}
