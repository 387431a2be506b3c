package perfetto

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

const maxCallName = 200

func (t *trace) request(r *report.Report) {
	t.newTrack("request")
	t.slice("request", r.Name, 0, r.Duration, withoutZeros(args{
		"verdict": r.Verdict, "culprit": r.Culprit, "id": r.ID, "trace_id": r.TraceID, "span_id": r.SpanID, "group": r.Group,
		"status": r.Status, "state": string(r.State), "start": r.Start.UTC().Format(time.RFC3339Nano),
	}))
	for _, l := range r.Logs {
		t.emit(event{
			Phase: "i", Scope: "t", Category: "log", Name: l.Message, Track: t.tracks, At: microsOf(l.At),
			Args: withoutZeros(args{"level": l.Level, "attrs": l.Attrs}),
		})
	}
	t.phases(r.Phases)
	t.calls(r.Calls)
	t.lane("critical path", r.Critical)
	for _, lane := range r.Lanes {
		t.lane(document.LaneName(lane), lane.Intervals)
	}
}

func withoutZeros(a args) args {
	maps.DeleteFunc(a, func(_ string, v any) bool { return v == "" || v == 0 })
	return a
}

// stretch is a slice that has no track yet.
type stretch struct {
	name       string
	start, end time.Duration
	args       args
}

func (t *trace) phases(phases []report.Phase) {
	var all []stretch
	for _, p := range phases {
		all = append(all, stretch{p.Name, p.Start, p.End, withoutZeros(args{"span_id": p.SpanID})})
	}
	t.spread("phase", all, true)
}

func (t *trace) calls(calls []report.Call) {
	var all []stretch
	for _, c := range calls {
		name := strings.Join(strings.Fields(c.Kind+" "+c.Target+" "+safe.Clip(c.What, maxCallName)), " ")
		a := withoutZeros(args{"like calls": c.Count, "like calls that failed": c.Errors, "profile": c.Profile})
		for _, s := range c.Spans {
			all = append(all, stretch{name, s.Start, s.End, a})
		}
	}
	t.spread("call", all, false) // one that lies within another is beside it, and no part of it
}

// spread takes as many tracks as it needs, since the slices of one must not cross.
func (t *trace) spread(category string, left []stretch, nest bool) {
	slices.SortStableFunc(left, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	for len(left) > 0 {
		t.newTrack(category + "s")
		var open []time.Duration // the ends of the enclosing slices
		crossing := left[:0]
		for _, s := range left {
			for len(open) > 0 && open[len(open)-1] <= s.start {
				open = open[:len(open)-1]
			}
			if len(open) > 0 && (!nest || open[len(open)-1] < s.end) {
				crossing = append(crossing, s)
				continue
			}
			open = append(open, s.end)
			t.slice(category, s.name, s.start, s.end, s.args)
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
	for _, c := range frameSlices(intervals) {
		t.frame(c.frame, c.start, c.end)
	}
}

type frameSlice struct {
	frame      *report.Frame
	start, end time.Duration
}

// frameSlices joins each frame with the same one in the next interval, and returns
// callers before their callees.
func frameSlices(intervals []report.Interval) []frameSlice {
	var (
		all  []frameSlice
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
			all = append(all, frameSlice{f, iv.Start, iv.End})
		}
	}
	return all
}
