package explain

import (
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// readTrace finds the request's goroutines in the trace, and their intervals.
func (b *builder) readTrace() {
	b.noteCoverage()
	b.findMembers()
	work := newWork(b)
	bursts := make([][][]burst, len(b.order))
	for i, m := range b.order {
		for _, t := range m.tracks {
			bursts[i] = append(bursts[i], work.add(m.id, m.name, t))
		}
	}
	work.sort()
	for i, m := range b.order {
		for j, t := range m.tracks {
			m.intervals = work.describe(m.intervals, t, bursts[i][j])
		}
		m.intervals = b.withPhases(b.intoNative(m.intervals), m.id)
	}
}

func (b *builder) noteCoverage() {
	recordings, why := b.Trace.Recordings, b.Trace.Missing
	missing := b.during.Duration()
	for _, rec := range recordings {
		missing -= rec.Intersect(b.during).Duration()
	}
	switch rounded := missing.Round(time.Millisecond); {
	case len(recordings) == 0 && why != "":
		b.note("The recorder did not run, so times come from samples: %s.", why)
	case len(recordings) == 0 || missing < time.Millisecond:
	case why != "":
		b.note("The recorder missed %v of the request, which comes from samples: %s.", rounded, why)
	case missing == recordings[0].From-b.Start:
		b.note("The recorder began %v into the request; the time before comes from samples.", rounded)
	default:
		b.note("The recorder missed %v of the request, which comes from samples.", rounded)
	}
}

// describe appends the intervals of a track. Where the trace has no stack it leaves a gap.
func (w *work) describe(intervals []report.Interval, t track, bursts []burst) []report.Interval {
	pauses := pausesIn(t.rec, t.during())
	intervals = slices.Grow(intervals, len(t.spans)+2*len(pauses))
	// add shows as the collector's what was spent wanting a CPU while it had stopped the world.
	add := func(iv report.Interval) {
		if iv.Stack = w.stacks.Intern(iv.Stack); iv.Stack == nil {
			return
		}
		if iv.State == report.Running || iv.State == report.Runnable {
			for _, pause := range overlapping(pauses, rangeOf(iv), func(r evidence.Range) evidence.Range { return r }) {
				paused := clipped(iv, pause)
				paused.State, paused.Reason = report.GC, "pause"
				intervals, iv.Start = extend(extend(intervals, placed(iv, iv.Start, paused.Start)), paused), paused.End
			}
		}
		intervals = extend(intervals, iv)
	}

	for _, span := range t.spans {
		iv := report.Interval{Start: span.From, End: span.To, Stack: span.Stack, Source: report.Exact}
		switch span.State {
		case evidence.Running:
			for len(bursts) > 1 && bursts[0].To < span.To {
				bursts = bursts[1:]
			}
			iv.State, iv.Source = report.Running, report.Sampled
			for part, frames := range w.stacksOf(&bursts[0], span.Range) {
				iv.Stack = frames
				add(clipped(iv, part))
			}
			continue
		case evidence.Woken, evidence.Preempted:
			iv.State = report.Runnable
		case evidence.Blocked:
			iv.State, iv.Reason = report.Blocked, span.Reason.String()
			if stack.InCollector(span.Stack[max(0, len(span.Stack)-3):]) { // it queued to start or end a cycle
				iv.State, iv.Reason = report.GC, "assist"
			}
		case evidence.Syscall:
			iv.State, iv.Reason = report.Syscall, callName(span.Stack)
		case evidence.Assisting:
			iv.State, iv.Reason = report.GC, "assist"
		}
		add(iv)
	}
	return intervals
}

// callName names the system call, or the call to C, that a stack ends in.
func callName(s report.Stack) string {
	for _, f := range slices.Backward(s) {
		switch _, name := stack.Split(f.Func); {
		case name == "cgocall" || strings.HasPrefix(name, "_Cfunc_") || strings.HasPrefix(name, "_C2func_"):
			return "cgo"
		case !strings.Contains(strings.ToLower(name), "syscall"):
			return name
		}
	}
	return ""
}

// How far beyond its own time a native stack may stand for a call to C.
const nativeReach = 50 * time.Millisecond

// intoNative continues calls to C, of which a trace knows no more, with the
// native stacks that samples have below the same call.
func (b *builder) intoNative(intervals []report.Interval) []report.Interval {
	var native []report.Interval
	for _, call := range intervals {
		if call.Reason != "cgo" {
			continue
		}
		at, caller := call.Start, stack.Caller(call.Stack)
		var last report.Interval
		for s := range b.samplesIn(evidence.Range{From: call.Start - nativeReach, To: call.End + nativeReach}) {
			i := slices.IndexFunc(s.Goroutines, func(g evidence.Goroutine) bool {
				return g.Role != report.Thread && g.Stack[len(g.Stack)-1].Module != "" && stack.IsBelow(g.Stack, caller)
			})
			if i >= 0 {
				last = intervalOf(&s.Goroutines[i], evidence.Range{From: max(at, s.From-nativeReach), To: min(s.To, call.End)})
				last.Source, last.Alike, last.Phase = report.Sampled, 0, ""
				native, at = extend(native, last), max(at, last.End)
			}
		}
		if last.Stack != nil {
			native = extend(native, placed(last, at, min(last.End+nativeReach, call.End)))
		}
	}
	if native == nil {
		return intervals
	}
	return overlay(intervals, native)
}
