package assemble

import (
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/report"
)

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
