// Package interval builds lanes.
package interval

import (
	"slices"

	"github.com/tailprof/tailprof/report"
)

// Extend appends iv, unless it is empty or only continues the last interval.
func Extend(intervals []report.Interval, iv report.Interval) []report.Interval {
	if iv.End <= iv.Start {
		return intervals
	}
	if n := len(intervals); n > 0 {
		last := &intervals[n-1]
		if last.End == iv.Start && last.State == iv.State && last.Source == iv.Source && last.Reason == iv.Reason &&
			last.Phase == iv.Phase && last.Alike == iv.Alike && slices.Equal(last.Stack, iv.Stack) {
			last.End = iv.End
			last.Merged += iv.Merged
			return intervals
		}
	}
	return append(intervals, iv)
}
