package format_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
)

func gzipped(data []byte) []byte {
	var buf bytes.Buffer
	zw := gzip.NewWriter(&buf)
	_, _ = zw.Write(data)
	zw.Close()
	return buf.Bytes()
}

func TestRealFilesOfSpf4j(t *testing.T) {
	expected, _ := filepath.Glob("../../../shared/ssdump/files/*.folded")
	if len(expected) == 0 {
		t.Skip("spf4j's test files are not in ../shared/ssdump/files")
	}
	lines := func(data []byte) []string { return slices.Sorted(strings.Lines(string(data))) }
	for _, path := range expected {
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		path = strings.TrimSuffix(path, ".folded")
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		d, err := format.Read(path, bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(lines(write(t, "folded", d)), lines(want)) {
			t.Errorf("%s: the stacks differ", path)
		}
		again, err := format.Read("again", bytes.NewReader(write(t, "ssdump3", d)))
		if err != nil || !slices.Equal(lines(write(t, "folded", again)), lines(want)) {
			t.Errorf("%s: the stacks differ after a round trip (%v)", path, err)
		}
	}
}

func TestContentsDecideTheFormat(t *testing.T) {
	d := formattest.Documents()["critical"]
	for _, name := range []string{"pprof", "folded", "ssdump2", "ssdump3"} {
		plain, err := input.ReadAll(bytes.NewReader(write(t, name, d)))
		if err != nil {
			t.Fatal(err)
		}
		for _, data := range [][]byte{plain, gzipped(plain)} {
			for _, file := range []string{"download", "wrong.folded", "wrong.pb.gz", "wrong.ssdump2", "wrong.SSDUMP3.GZ"} {
				back, err := format.Read(file, bytes.NewReader(data))
				if err != nil || len(back.Profile.Samples) != 4 || (back.Report != nil) != (name == "pprof") {
					t.Errorf("%s as %s: %+v, %v", name, file, back, err)
				}
			}
		}
	}
}

func TestProfilesOfTheGoRuntime(t *testing.T) {
	read := func(name string) *document.Document {
		var buf bytes.Buffer
		if err := pprof.Lookup(name).WriteTo(&buf, 0); err != nil {
			t.Fatal(err)
		}
		d, err := format.Read(name, &buf)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	goroutines, heap := read("goroutine"), read("heap")
	if out := write(t, "folded", goroutines); !bytes.Contains(out, []byte("testing.tRunner;github.com/tailprof/tailprof/internal/format_test."+t.Name()+";")) {
		t.Errorf("this test is not among the goroutines:\n%s", out)
	}
	if got := heap.Amount(512); got != "512 bytes" {
		t.Errorf("the heap is measured in %q", got)
	}
	if p, err := profile.ParseData(write(t, "pprof", heap)); err != nil || p.SampleType[0].Type != "inuse_space" {
		t.Errorf("the heap's sample type is lost: %v, %v", p, err)
	}
	if _, err := document.Merge(goroutines, heap); err == nil || !strings.Contains(err.Error(), "inuse_space in bytes") {
		t.Errorf("goroutines and bytes add up: %v", err)
	}
}

func TestTruncatedFilesAreErrors(t *testing.T) {
	d := formattest.Documents()["critical"]
	// The plain forms of the other formats can be cut between records without a trace.
	for file, data := range map[string][]byte{
		"a.pb.gz": write(t, "pprof", d), "a.ssdump3": write(t, "ssdump3", d),
		"a.ssdump2.gz": gzipped(write(t, "ssdump2", d)), "a.folded.gz": gzipped(write(t, "folded", d)),
	} {
		for n := 1; n < len(data); n++ {
			_, err := format.Read(file, bytes.NewReader(data[:n]))
			if err == nil || !strings.HasPrefix(err.Error(), file+": ") || n > 16 && !errors.Is(err, input.ErrTruncated) {
				t.Fatalf("%s cut at %d of %d: %v", file, n, len(data), err)
			}
		}
	}
}

func TestOtherFilesGetTheirCause(t *testing.T) {
	d := formattest.Documents()["critical"]
	for data, want := range map[string]string{
		"":                              "is empty",
		"hello\nworld\n":                `line 1: "hello" is not a stack`,
		"\x89PNG\r\n\x1a\n\x00\x00\x00": "pprof",
		string(write(t, "d3", d)):       "looks like JSON",
		string(write(t, "svg", d)):      "looks like JSON, HTML or SVG",
	} {
		if _, err := format.Read("x", strings.NewReader(data)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q: got %v, want %q", data, err, want)
		}
	}
}

// FuzzRead checks that whatever can be read can be written in every format.
func FuzzRead(f *testing.F) {
	for _, kind := range []string{"hostile", "comparison", "groups"} {
		for _, name := range []string{"pprof", "folded", "ssdump2", "ssdump3"} {
			var buf bytes.Buffer
			if writer, _ := format.Lookup(name); writer.Write(&buf, formattest.Documents()[kind]) == nil {
				plain, _ := input.ReadAll(&buf)
				f.Add(plain)
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := format.Read("fuzz", bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, name := range format.Names() {
			writer, _ := format.Lookup(name)
			var buf bytes.Buffer
			if writer.Write(&buf, d) != nil {
				continue
			}
			if name == "pprof" || name == "folded" {
				checkWellFormed(t, writer, d, buf.Bytes())
			}
		}
	})
}
