package assemble

import (
	"slices"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/report"
)

// Phases names the phase of each interval on a goroutine whose id is known.
// Their times are exact, where a tick's label holds only for its instant.
func Phases(rep *report.Report, phases []request.Phase, handler uint64) {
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
