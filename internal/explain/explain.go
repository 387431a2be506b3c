// Package explain turns an observation into a report. It has no clock, lock or
// I/O, so the same observation always gives the same report, and its time is near
// linear in its input.
//
// It works in four steps:
//
//  1. Lanes. Each goroutine's time comes from the trace where that has it, and
//     from samples elsewhere.
//  2. The critical path: the handler's lane, with each wait for the request's
//     own goroutines continued in them.
//  3. Causes: the path's time by what it was spent on, and where.
//  4. The culprit of the largest cause, and the verdict.
//
// Until the end, all times are those of package clock.
package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// builder is the work on one report.
type builder struct {
	*evidence.Observation
	during evidence.Range
	rep    *report.Report
	app    stack.App

	// Every stack in an interval is from this table, so equal ones have equal keys.
	stacks   stack.Table
	frames   map[report.Frame]*report.Frame // those made here
	readings map[readingKey]reading

	samples []evidence.Sample // with a stack for every goroutine
	members map[uint64]*member
	order   []*member // the handler first
	partial bool      // the trace had too many goroutines or events to follow
	// childStacks has, for a stack on the critical path that leads into a child, the innermost child's part.
	childStacks map[stack.Key]report.Stack
	spent       map[causeKey]time.Duration // on the critical path, whatever the records say
	steps       int                        // taken in the search for holders
}

// Build returns the report of an observation, which it leaves unchanged.
func Build(o *evidence.Observation) *report.Report {
	b := newBuilder(o)
	rep, lanes := b.rep, b.lanes()
	path := b.findPath(lanes[0].Intervals)

	path.intervals = b.withStalls(path.intervals)
	for i := range lanes {
		lanes[i].Intervals = b.withStalls(lanes[i].Intervals)
	}
	b.measureProcess(path.intervals)
	b.judge(path)

	rep.Lanes, rep.Critical = b.boundLanes(lanes), shifted(coarsen(path.intervals, maxPathIntervals), -o.Start)
	for i := range rep.Lanes {
		rep.Lanes[i].Intervals = shifted(rep.Lanes[i].Intervals, -o.Start)
	}
	return rep
}

// Instant returns the critical view of one sample, which stands for the time from 0 to its end.
func Instant(s evidence.Sample, app stack.App) []report.Sample {
	o := &evidence.Observation{Samples: []evidence.Sample{s}, AppPackages: app}
	o.Facts.Duration = s.To
	b := newBuilder(o)
	b.rep.Critical = b.findPath(b.sampledHandler()).intervals
	return b.rep.Profile(report.CriticalView).Samples
}

func newBuilder(o *evidence.Observation) *builder {
	rep := o.Facts
	rep.Notes, rep.Process = slices.Clip(rep.Notes), o.Process.Totals
	for _, c := range o.Calls {
		rep.Calls = append(rep.Calls, c.Call)
	}
	b := &builder{
		Observation: o, during: o.Range(), rep: &rep, app: o.AppPackages,
		frames: map[report.Frame]*report.Frame{}, readings: map[readingKey]reading{},
		childStacks: map[stack.Key]report.Stack{}, spent: map[causeKey]time.Duration{},
	}
	b.readSamples()
	b.readTrace()
	return b
}

// frame returns the one copy of a frame that no source has.
func (b *builder) frame(f report.Frame) *report.Frame {
	if b.frames[f] == nil {
		b.frames[f] = &f
	}
	return b.frames[f]
}

func (b *builder) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.rep.Notes, text) {
		b.rep.Notes = append(b.rep.Notes, text)
	}
}

// reading is what a stack in a state says.
type reading struct {
	kind stack.Kind
	site *report.Frame // the application's; may be nil
	lane string        // the application's outermost function, or else the outermost
}

type readingKey struct {
	stack stack.Key
	state report.State
}

func (b *builder) read(s report.Stack, state report.State) reading {
	key := readingKey{stack.KeyOf(s), state}
	r, ok := b.readings[key]
	if !ok && len(s) > 0 {
		r = reading{kind: b.app.Classify(s, state), lane: s[0].Func}
		if i := b.app.Place(s); i >= 0 {
			r.site = s[i]
		}
		if i := slices.IndexFunc(s, func(f *report.Frame) bool { return !b.app.IsLibrary(f) }); i >= 0 && !stack.IsCut(s) {
			r.lane = s[i].Func
		}
		b.readings[key] = r
	}
	return r
}
