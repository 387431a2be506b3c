package refine

import (
	"strings"

	"github.com/tailprof/tailprof/internal/interval"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// wait is a Blocked span of a member.
type wait struct {
	*history.Span
	stretch *history.Stretch
}

// describeMembers turns each member's spans into intervals.
func (r *refiner) describeMembers() {
	var work workSamples
	bursts := make([][][]burst, len(r.order))
	for i, m := range r.order {
		for _, t := range m.tracks {
			bursts[i] = append(bursts[i], work.add(m.id, m.name, t))
		}
	}
	work.sort()

	native := newNativeSamples(r.ticks)
	for i, m := range r.order {
		m.waits = map[clock.Time]wait{}
		for j, t := range m.tracks {
			m.intervals = work.describe(m.intervals, t, bursts[i][j])
			for k := range t.spans {
				if span := &t.spans[k]; span.State == history.Blocked {
					m.waits[span.Start] = wait{span, t.stretch}
				}
			}
		}
		m.intervals = native.deepen(m.intervals)
	}
}

// describe appends the intervals of a track. Where the trace has no stack it
// leaves a gap.
func (w *workSamples) describe(intervals []report.Interval, t track, bursts []burst) []report.Interval {
	pauses := t.stretch.Pauses(history.Range{From: t.spans[0].Start, To: t.spans[len(t.spans)-1].End})
	// add shows as the collector's what was spent wanting a CPU while it had stopped the world.
	add := func(iv report.Interval) {
		if iv.Stack == nil {
			return
		}
		for len(pauses) > 0 && (iv.State == report.Running || iv.State == report.Runnable) && pauses[0].From < iv.End {
			if pause := pauses[0].Intersect(rangeOf(iv)); pause.Duration() > 0 {
				paused := placed(iv, pause)
				paused.State, paused.Reason = report.GC, "pause"
				intervals = interval.Extend(interval.Extend(intervals, placed(iv, history.Range{From: iv.Start, To: pause.From})), paused)
				iv.Start = pause.To
			}
			if pauses[0].To > iv.End {
				break
			}
			pauses = pauses[1:]
		}
		intervals = interval.Extend(intervals, iv)
	}

	for _, span := range t.spans {
		iv := report.Interval{Start: span.Start, End: span.End, Stack: span.Stack, Source: report.Exact}
		switch span.State {
		case history.Running:
			for len(bursts) > 1 && bursts[0].To < span.End {
				bursts = bursts[1:]
			}
			iv.State, iv.Source = report.Running, report.Sampled
			for part, frames := range w.stacksOf(&bursts[0], rangeOf(iv)) {
				iv.Stack = frames
				add(placed(iv, part))
			}
			continue
		case history.Woken, history.Preempted:
			iv.State = report.Runnable
		case history.Blocked:
			iv.State, iv.Reason = report.Blocked, span.Reason.String()
			if stack.InCollector(span.Stack[max(0, len(span.Stack)-3):]) { // it queued to start or end a cycle
				iv.State, iv.Reason = report.GC, "assist"
			}
		case history.Syscall:
			iv.State, iv.Reason = report.Syscall, callName(span.Stack)
		case history.Assisting:
			iv.State, iv.Reason = report.GC, "assist"
		}
		add(iv)
	}
	return intervals
}

const cgoCall = "cgo"

// callName names the system call, or the call to C, that stack ends in.
func callName(frames report.Stack) string {
	for i := len(frames) - 1; i >= 0; i-- {
		_, name := stack.Split(frames[i].Func)
		switch {
		case name == "cgocall" || hasPrefix(name, "_Cfunc_", "_C2func_"):
			return cgoCall
		case !strings.Contains(strings.ToLower(name), "syscall"):
			return name
		}
	}
	return ""
}
