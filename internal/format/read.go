package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/folded"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/format/ssdump"
)

// Read reads a pprof, ssdump2, ssdump3 or folded file, gzipped or not, and tells
// them apart by their contents. The name gives the title, the group of an
// ssdump2, and the start of every error.
func Read(name string, r io.Reader) (*document.Document, error) { return Options{}.Read(name, r) }

// Options settles what a file may leave open.
type Options struct {
	// FoldedCounts is the number of counts on each line of folded stacks, or 0 to tell by the file.
	FoldedCounts int
}

// Read is the package's [Read], with options.
func (o Options) Read(name string, r io.Reader) (*document.Document, error) {
	d, err := o.read(name, r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if d.Title == "" {
		d.Title = filepath.Base(name)
	}
	return d, nil
}

func (o Options) read(name string, r io.Reader) (*document.Document, error) {
	data, err := input.ReadAll(r)
	if err != nil {
		return nil, err
	}
	// The name decides only where the contents cannot, as in a damaged file.
	ext := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	switch {
	case len(data) == 0 && ext != ".ssdump2" && ext != ".folded":
		return nil, errors.New("the file is empty")
	case ssdump.Is2(data):
		return ssdump.Parse2(data, ssdump.Label(name))
	case ssdump.Is3(data) && (len(data) > 1 || ext != ".ssdump2"):
		return ssdump.Parse3(data)
	case folded.Is(data) && len(data) > 1 || ext == ".folded" && len(data) == 0:
		return o.readText(data)
	}
	d, err := pproffmt.Parse(data)
	switch {
	case err != nil && ext == ".ssdump2":
		return ssdump.Parse2(data, ssdump.Label(name))
	case err != nil && ext == ".ssdump3":
		return ssdump.Parse3(data)
	}
	return d, err
}

func (o Options) readText(data []byte) (*document.Document, error) {
	d, err := folded.Parse(data, o.FoldedCounts)
	if start := bytes.TrimSpace(data); err != nil && (bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("<"))) {
		return nil, errors.New("it looks like JSON, HTML or SVG, and only pprof, ssdump2, ssdump3 and folded stacks can be read")
	}
	return d, err
}
