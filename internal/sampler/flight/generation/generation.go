// Package generation reads Go's execution traces a generation at a time: the
// parts, about a second each, that can be decoded on their own.
//
// A flight recorder's snapshot repeats all that it still holds. The batch headers
// show what is new, and decoding waits until a request needs it.
//
// Reading with golang.org/x/exp/trace costs three times as much as recording, out
// of the same budget. So this package reads the few events that matter itself,
// refuses a format that it does not know, and is tested against that library.
package generation

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// ErrFormat marks a trace that this build cannot read.
var ErrFormat = errors.New("unknown trace format")

// Raw is one generation, not decoded.
type Raw struct {
	Number uint64
	// Began is the runtime's monotonic clock at the generation's start.
	Began int64
	// Size is the number of bytes in all. Events is the part that the host's
	// goroutines wrote as they ran, and Idle the part that lists those that did not.
	Size, Events, Idle int64

	beganTicks uint64
	tick       float64 // nanoseconds
	batches    []batch
	dropped    bool
}

type batch struct {
	thread, ticks uint64
	body          []byte // not empty
}

// noThread marks a batch of tables, clocks or idle goroutines.
const noThread = math.MaxUint64

func (b batch) listsIdle() bool {
	return b.thread == noThread && (b.body[0] == evGoStatus || b.body[0] == evGoStatusStack)
}

// Kept reports whether the generation was small enough to keep.
func (g *Raw) Kept() bool { return !g.dropped }

// Splitter receives one snapshot from [runtime/trace.FlightRecorder.WriteTo],
// which writes the header, each batch and each end mark with a call of its own.
type Splitter struct {
	After uint64 // generations up to this number are skipped
	Limit int64  // a generation that would take the bytes kept past this is only measured

	// Generations are the complete ones so far, oldest first.
	Generations []*Raw

	begun bool
	kept  int64
	open  *Raw
}

// Write implements [io.Writer]. Its errors wrap [ErrFormat].
func (s *Splitter) Write(p []byte) (int, error) {
	var err error
	switch {
	case !s.begun:
		if s.begun = true; string(p) != header {
			err = fmt.Errorf("it begins %q", bytes.TrimRight(p[:min(len(p), len(header))], "\x00"))
		}
	case len(p) == 0 || p[0] == evExperimentBatch:
	case p[0] == evEndOfGeneration:
		err = s.endGeneration()
	default:
		err = s.addBatch(p)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return len(p), nil
}

func (s *Splitter) addBatch(p []byte) error {
	c := cursor{data: p}
	c.expect(evBatch)
	number := c.number()
	b := batch{thread: c.number(), ticks: c.number(), body: c.take(c.number())}
	switch {
	case c.bad || len(c.data) > 0:
		return errors.New("a batch has a broken header")
	case number <= s.After || len(b.body) == 0:
		return nil
	case s.open == nil:
		s.open = &Raw{Number: number}
	case s.open.Number != number:
		return fmt.Errorf("generation %d has no end", s.open.Number)
	}

	g := s.open
	g.Size += int64(len(p))
	switch {
	case b.thread != noThread:
		g.Events += int64(len(p))
	case b.listsIdle():
		g.Idle += int64(len(p))
	case b.body[0] == evSync:
		g.readClocks(b)
	}
	if g.dropped = g.dropped || s.kept+g.Size > s.Limit; g.dropped {
		g.batches = nil
	} else {
		b.body = bytes.Clone(b.body)
		g.batches = append(g.batches, b)
	}
	return nil
}

func (g *Raw) readClocks(b batch) {
	c := cursor{data: b.body[1:]}
	c.expect(evFrequency)
	perSecond := c.number()
	c.expect(evClockSnapshot)
	g.beganTicks, g.Began = b.ticks+c.number(), int64(c.number())
	if !c.bad && perSecond > 0 {
		g.tick = 1e9 / float64(perSecond)
	}
}

func (s *Splitter) endGeneration() error {
	g := s.open
	if s.open = nil; g == nil {
		return nil
	}
	if g.tick == 0 {
		return fmt.Errorf("generation %d has no clock", g.Number)
	}
	if g.Kept() {
		s.kept += g.Size
	}
	s.Generations = append(s.Generations, g)
	return nil
}
