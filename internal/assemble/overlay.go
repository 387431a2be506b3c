package assemble

import (
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/symbol"
	"github.com/tailprof/tailprof/internal/track"
	"github.com/tailprof/tailprof/report"
)

// Stall gives a stretch in which the process did not run to [stalled], so that
// no frame is blamed for it.
func Stall(rep *report.Report, start, end time.Duration) {
	stall := func(iv *report.Interval) {
		*iv = report.Interval{Start: iv.Start, End: iv.End, Alike: iv.Alike, Stack: symbol.Stalled, State: report.Stalled, Source: report.Tick}
	}
	for i := range rep.Lanes {
		rep.Lanes[i].Intervals = repaint(rep.Lanes[i].Intervals, start, end, stall)
	}
	rep.Critical = repaint(rep.Critical, start, end, stall)
}

// Phases names the phase of each interval on a goroutine whose id is known.
// Their times are exact, where a tick's label holds only for its instant.
func Phases(rep *report.Report, phases []track.Phase, handler uint64) {
	if len(phases) == 0 {
		return
	}
	paint := func(intervals []report.Interval, goroutine uint64, own func(*report.Interval) bool) []report.Interval {
		for i := range intervals {
			if goroutine == handler && own(&intervals[i]) {
				intervals[i].Phase = ""
			}
		}
		// In order of their start, so that an inner phase wins.
		for _, p := range phases {
			if p.Goroutine == goroutine {
				intervals = repaint(intervals, p.Start, p.End, func(iv *report.Interval) {
					if own(iv) {
						iv.Phase = p.Name
					}
				})
			}
		}
		return intervals
	}
	always := func(*report.Interval) bool { return true }
	for i := range rep.Lanes {
		switch lane := &rep.Lanes[i]; {
		case lane.Role == report.Handler:
			lane.Intervals = paint(lane.Intervals, handler, always)
		case lane.Role != report.Thread && lane.ID != 0:
			lane.Intervals = paint(lane.Intervals, lane.ID, always)
		}
	}
	rep.Critical = paint(rep.Critical, handler, func(iv *report.Interval) bool { return iv.Source != report.Inferred })
	for _, lane := range rep.Lanes[1:] {
		for _, child := range lane.Intervals {
			if child.Phase == "" {
				continue
			}
			// Where the critical path continues into this lane, the phase is the lane's.
			rep.Critical = repaint(rep.Critical, child.Start, child.End, func(iv *report.Interval) {
				if own := len(iv.Stack) - len(child.Stack); iv.Source != report.Inferred && own > 0 && slices.Equal(iv.Stack[own:], child.Stack) {
					iv.Phase = child.Phase
				}
			})
		}
	}
}

// repaint cuts the intervals at start and end, and changes those in between.
func repaint(intervals []report.Interval, start, end time.Duration, change func(*report.Interval)) []report.Interval {
	if end <= start {
		return intervals
	}
	intervals, first := cut(intervals, start)
	intervals, last := cut(intervals, end)
	for i := first; i < last; i++ {
		change(&intervals[i])
	}
	return intervals
}

// cut splits the interval that spans at, and returns the index of the first one from there on.
func cut(intervals []report.Interval, at time.Duration) ([]report.Interval, int) {
	i := sort.Search(len(intervals), func(i int) bool { return intervals[i].End > at })
	if i == len(intervals) || intervals[i].Start >= at {
		return intervals, i
	}
	rest := intervals[i]
	intervals[i].End, rest.Start, rest.Merged = at, at, 0
	return slices.Insert(intervals, i+1, rest), i + 1
}
