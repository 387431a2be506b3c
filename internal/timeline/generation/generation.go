// Package generation cuts a flight recorder's snapshots into generations: the
// parts of a trace, about a second each, that can be decoded on their own.
//
// A snapshot repeats all that the recorder still holds. Reading only the batch
// headers finds what is new, and leaves decoding until a request needs it.
package generation

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"golang.org/x/exp/trace"
)

// ErrFormat marks a trace that this build cannot read.
var ErrFormat = errors.New("unknown trace format")

const (
	headerSize = 16
	eventBatch = 1 // the first byte of an ordinary batch
	// The first events of a batch that lists the goroutines that never ran.
	goStatus, goStatusStack = 25, 48
	// A batch with the clocks is a handful of numbers.
	maxClockBatch = 128
)

// Raw is one generation, not decoded.
type Raw struct {
	Number uint64
	// Began is the runtime's monotonic clock at the generation's start.
	Began int64
	// Size is the number of bytes in all. Events is the part that the host's
	// goroutines wrote as they ran, without tables and idle goroutines.
	Size, Events int64
	// Idle is the part that lists the goroutines that did nothing.
	Idle int64

	parts [][]byte // the trace's header, the batches but for the idle ones, and the end mark
	idle  [][]byte
}

// Kept reports whether the generation was small enough to keep.
func (g *Raw) Kept() bool { return g.parts != nil }

// Open returns a reader of the generation's events. In a large process most of
// them only say that a goroutine is still idle, and these can be left out.
func (g *Raw) Open(withIdle bool) (*trace.Reader, error) {
	if !withIdle {
		return open(g.parts)
	}
	end := len(g.parts) - 1
	return open(slices.Concat(g.parts[:end], g.idle, g.parts[end:]))
}

func open(parts [][]byte) (*trace.Reader, error) {
	readers := make([]io.Reader, len(parts))
	for i, part := range parts {
		readers[i] = bytes.NewReader(part)
	}
	r, err := trace.NewReader(io.MultiReader(readers...))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return r, nil
}

// Splitter receives one snapshot from [runtime/trace.FlightRecorder.WriteTo],
// which writes the header, each batch and each end mark with a call of its own.
type Splitter struct {
	After uint64 // generations up to this number are skipped
	Limit int64  // a generation that would take the bytes kept past this is only measured

	// Generations are the complete ones so far, oldest first.
	Generations []*Raw

	header []byte
	kept   int64
	open   *Raw
	clocks [][]byte // the batches of open that may hold its clocks
}

// Write implements [io.Writer]. Its errors wrap [ErrFormat].
func (s *Splitter) Write(p []byte) (int, error) {
	var err error
	switch {
	case s.header == nil:
		err = s.begin(p)
	case len(p) == 1:
		err = s.endGeneration(p)
	case len(p) > 1 && p[0] == eventBatch: // the others belong to runtime experiments
		err = s.addBatch(p)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *Splitter) begin(header []byte) error {
	if len(header) != headerSize {
		return fmt.Errorf("%w: a header of %d bytes", ErrFormat, len(header))
	}
	s.header = bytes.Clone(header)
	_, err := open([][]byte{s.header})
	return err
}

func (s *Splitter) addBatch(batch []byte) error {
	var fields [4]uint64
	body := batch[1:]
	for i := range fields {
		value, n := binary.Uvarint(body)
		if n <= 0 {
			return fmt.Errorf("%w: a batch with a broken header", ErrFormat)
		}
		fields[i], body = value, body[n:]
	}
	number, thread, size := fields[0], fields[1], fields[3]
	switch {
	case size != uint64(len(body)):
		return fmt.Errorf("%w: a batch of %d bytes that claims %d", ErrFormat, len(body), size)
	case number <= s.After:
		return nil
	case s.open == nil:
		s.open = &Raw{Number: number, parts: [][]byte{s.header}}
	case s.open.Number != number:
		return fmt.Errorf("%w: generation %d has no end", ErrFormat, s.open.Number)
	}

	g := s.open
	g.Size += int64(len(batch))
	list := &g.parts
	switch {
	case thread != math.MaxUint64:
		g.Events += int64(len(batch))
	case size > 0 && (body[0] == goStatus || body[0] == goStatusStack):
		g.Idle += int64(len(batch))
		list = &g.idle
	case len(batch) <= maxClockBatch:
		s.clocks = append(s.clocks, bytes.Clone(batch))
	}
	if !g.Kept() || s.kept+g.Size > s.Limit {
		g.parts, g.idle = nil, nil
	} else {
		*list = append(*list, bytes.Clone(batch))
	}
	return nil
}

func (s *Splitter) endGeneration(mark []byte) error {
	g, clocks := s.open, s.clocks
	if g == nil {
		return nil
	}
	s.open, s.clocks = nil, nil
	mark = bytes.Clone(mark)
	if g.Kept() {
		g.parts = append(g.parts, mark)
		s.kept += g.Size
	}
	for _, batch := range clocks {
		if began, ok := monotonicClock([][]byte{s.header, batch, mark}); ok {
			g.Began = began
			s.Generations = append(s.Generations, g)
			return nil
		}
	}
	return fmt.Errorf("%w: generation %d has no clock", ErrFormat, g.Number)
}

// monotonicClock reads a trace of a single batch, so that the layout of what is
// inside a batch stays the decoder's business.
func monotonicClock(parts [][]byte) (int64, bool) {
	r, err := open(parts)
	if err != nil {
		return 0, false
	}
	ev, err := r.ReadEvent()
	if err != nil || ev.Kind() != trace.EventSync || ev.Sync().ClockSnapshot == nil {
		return 0, false
	}
	return int64(ev.Sync().ClockSnapshot.Mono), true
}
