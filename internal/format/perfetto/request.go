package perfetto

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

func (t *trace) request(r *report.Report) {
	t.newTrack("request")
	t.slice("request", r.Name, 0, r.Duration, withoutZeros(args{
		"verdict": r.Verdict, "id": r.ID, "trace_id": r.TraceID, "span_id": r.SpanID, "group": r.Group,
		"status": r.Status, "state": string(r.State), "start": r.Start.UTC().Format(time.RFC3339Nano),
	}))
	for _, l := range r.Logs {
		t.emit(event{
			Phase: "i", Scope: "t", Category: "log", Name: l.Message, Track: t.tracks, At: micros(l.At),
			Args: withoutZeros(args{"level": l.Level, "attrs": l.Attrs}),
		})
	}
	t.phases(r.Phases)
	t.lane("critical path", r.Critical)
	for _, lane := range r.Lanes {
		t.lane(document.LaneName(lane), lane.Intervals)
	}
}

func withoutZeros(a args) args {
	maps.DeleteFunc(a, func(_ string, v any) bool { return v == "" || v == 0 })
	return a
}

// phases takes as many tracks as it needs, since the slices of one must nest.
func (t *trace) phases(phases []report.Phase) {
	left := slices.SortedStableFunc(slices.Values(phases), func(a, b report.Phase) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	for len(left) > 0 {
		t.newTrack("phases")
		var open []time.Duration // the ends of the enclosing phases
		var crossing []report.Phase
		for _, p := range left {
			for len(open) > 0 && open[len(open)-1] <= p.Start {
				open = open[:len(open)-1]
			}
			if len(open) > 0 && open[len(open)-1] < p.End {
				crossing = append(crossing, p)
				continue
			}
			open = append(open, p.End)
			t.slice("phase", p.Name, p.Start, p.End, withoutZeros(args{"span_id": p.SpanID}))
		}
		left = crossing
	}
}

// lane adds a track of states and, below it, a track of stacks.
func (t *trace) lane(name string, intervals []report.Interval) {
	t.newTrack(name + ": state")
	for _, iv := range intervals {
		label := string(iv.State)
		if iv.Reason != "" {
			label += ": " + iv.Reason
		}
		t.slice("state", label, iv.Start, iv.End, withoutZeros(args{
			"source": string(iv.Source), "phase": iv.Phase, "alike": iv.Alike, "merged": iv.Merged,
		}))
	}
	t.newTrack(name)
	for _, c := range calls(intervals) {
		t.frame(c.frame, c.start, c.end)
	}
}

type call struct {
	frame      *report.Frame
	start, end time.Duration
}

// calls joins each frame with the same one in the next interval, and returns
// callers before their callees.
func calls(intervals []report.Interval) []call {
	var (
		all  []call
		open []int // indexes into all, outermost first
	)
	for _, iv := range intervals {
		shared := 0
		for ; shared < min(len(open), len(iv.Stack)); shared++ {
			c, f := &all[open[shared]], iv.Stack[shared]
			if c.end != iv.Start || document.FrameName(c.frame) != document.FrameName(f) {
				break
			}
			c.end = iv.End
			if c.frame.Line != f.Line {
				c.frame = &report.Frame{Func: f.Func, File: f.File, Module: f.Module, Offset: f.Offset}
			}
		}
		open = open[:shared]
		for _, f := range iv.Stack[shared:] {
			open = append(open, len(all))
			all = append(all, call{f, iv.Start, iv.End})
		}
	}
	return all
}
