// These tests scan hundreds of megabytes on one goroutine, which the race
// detector would only slow down.

//go:build !race

package format_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/input"
)

// endless repeats a gzip member for ever, which is one valid stream.
type endless struct {
	member []byte
	read   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.member[e.read%len(e.member):])
	e.read += n
	return n, nil
}

func TestOversizedFilesAreRefused(t *testing.T) {
	var chain []byte // each node has a sample of its own, so the stacks are quadratic
	const length = 9000
	for id := range int64(length) {
		chain = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(chain, id), id-1), length-id)
		chain = append(chain, 0, 2, 'f')
	}
	inlined := &profile.Location{ID: 1, Line: make([]profile.Line, 5000)}
	function := &profile.Function{ID: 1, Name: "f"}
	for i := range inlined.Line {
		inlined.Line[i].Function = function
	}
	var expanding bytes.Buffer
	_ = (&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}},
		Function:   []*profile.Function{function}, Location: []*profile.Location{inlined},
		Sample: []*profile.Sample{{Value: []int64{1}, Location: slices.Repeat([]*profile.Location{inlined}, 5000)}},
	}).Write(&expanding)

	for name, r := range map[string]io.Reader{
		"gzip bomb":              &endless{member: gzipped(make([]byte, 1<<20))},
		"empty pprof samples":    strings.NewReader(strings.Repeat("\x12\x00", input.MaxRecords+1)),
		"empty labels of one":    strings.NewReader("\x12\x80\x80\x80\x10" + strings.Repeat("\x1a\x00", 16<<20)),
		"inlining that expands":  &expanding,
		"a tree that expands":    bytes.NewReader(chain),
		"a very deep folded one": strings.NewReader(strings.Repeat("f;", input.MaxDepth) + "f 1"),
	} {
		if _, err := format.Read(name, r); !errors.Is(err, input.ErrTooLarge) || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
