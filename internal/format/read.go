package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/folded"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/format/ssdump"
	"github.com/tailprof/tailprof/report"
)

// Read reads a pprof, ssdump2, ssdump3 or folded file, gzipped or not, and tells
// them apart by their contents. The name gives the title, the group of an
// ssdump2, and the start of every error.
func Read(name string, r io.Reader) (*document.Document, error) { return new(Reader).Read(name, r) }

// Reader reads files that may then be added up or compared.
type Reader struct {
	// FoldedCounts is the number of counts on each line of folded stacks, or 0 to tell by the file.
	FoldedCounts int
	// Warn, if set, is told how a file was read where that was open to doubt.
	Warn func(text string)

	scales map[*document.Document]int64 // of those that were folded stacks
}

// Align puts documents of counts that o has read on one scale.
func (o *Reader) Align(docs []*document.Document) error {
	var common int64
	for _, d := range docs {
		common = max(common, o.scales[d])
	}
	for _, d := range docs {
		factor := common / max(o.scales[d], 1)
		if factor <= 1 || d.Profile.Unit != report.Count {
			continue
		}
		for _, p := range []*report.Profile{d.Profile, cmp.Or(d.Base, new(report.Profile))} {
			if p.Total() > math.MaxInt64/factor {
				return fmt.Errorf("%s: its counts are too large to stand beside fractions", d.Title)
			}
			for i := range p.Samples {
				p.Samples[i].Value *= factor
			}
		}
		o.warn(d.Title, fmt.Sprintf("To match another file, its counts are multiplied by %d in all.", common))
		d.Notes = slices.DeleteFunc(d.Notes, func(note string) bool { return strings.Contains(note, "multiplied by") })
	}
	return nil
}

func (o *Reader) warn(name, text string) {
	if o.Warn != nil {
		o.Warn(name + ": " + text)
	}
}

// Read is the package's [Read].
func (o *Reader) Read(name string, r io.Reader) (*document.Document, error) {
	d, err := o.read(name, r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if d.Title == "" {
		d.Title = filepath.Base(name)
	}
	return d, nil
}

func (o *Reader) read(name string, r io.Reader) (*document.Document, error) {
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
		return o.readText(name, data)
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

func (o *Reader) readText(name string, data []byte) (*document.Document, error) {
	d, scale, err := folded.Parse(data, o.FoldedCounts)
	if start := bytes.TrimSpace(data); err != nil && (bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("<"))) {
		return nil, errors.New("it looks like JSON, HTML or SVG, and only pprof, ssdump2, ssdump3 and folded stacks can be read")
	}
	if err != nil {
		return nil, err
	}
	for _, note := range d.Notes {
		o.warn(name, note)
	}
	if o.scales == nil {
		o.scales = map[*document.Document]int64{}
	}
	o.scales[d] = scale
	return d, nil
}
