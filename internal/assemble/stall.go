package assemble

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/interval"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Stall gives a stretch in which the process did not run to [stalled], so that
// no frame is blamed for it.
func Stall(rep *report.Report, start, end time.Duration) {
	eachLane(rep, func(intervals []report.Interval) []report.Interval { return repaint(intervals, start, end, stall) })
}

// Throttle takes a stretch in which the throttled process got only so much CPU
// time. No goroutine can have run for longer, so the excess was a stall.
func Throttle(rep *report.Report, start, end, cpu time.Duration) {
	eachLane(rep, func(intervals []report.Interval) []report.Interval {
		intervals, first := cut(intervals, start)
		intervals, last := cut(intervals, end)
		var running time.Duration
		for _, iv := range intervals[first:last] {
			if iv.State == report.Running {
				running += iv.Duration()
			}
		}
		if running <= cpu {
			return intervals
		}
		var shared []report.Interval
		for _, iv := range intervals[first:last] {
			if iv.State != report.Running {
				shared = append(shared, iv)
				continue
			}
			rest := iv
			iv.End = iv.Start + time.Duration(float64(iv.Duration())*float64(cpu)/float64(running))
			rest.Start = iv.End
			stall(&rest)
			shared = interval.Extend(interval.Extend(shared, iv), rest)
		}
		return slices.Replace(intervals, first, last, shared...)
	})
}

func stall(iv *report.Interval) {
	*iv = report.Interval{Start: iv.Start, End: iv.End, Alike: iv.Alike, Stack: stack.StalledStack, State: report.Stalled, Source: report.Tick}
}

func eachLane(rep *report.Report, change func([]report.Interval) []report.Interval) {
	for i := range rep.Lanes {
		rep.Lanes[i].Intervals = change(rep.Lanes[i].Intervals)
	}
	rep.Critical, rep.Process.Stalled = change(rep.Critical), 0
	for _, iv := range rep.Critical {
		if iv.State == report.Stalled {
			rep.Process.Stalled += iv.Duration()
		}
	}
}
