package refine

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/report"
)

// How far beyond its own interval a native stack may stand for a call to C.
const nativeReach = 50 * time.Millisecond

// nativeSamples are the ticks' intervals that go on into native code, of which
// the timeline knows only that it was called.
type nativeSamples struct {
	all    []report.Interval // by Start; they may overlap
	byCall map[identity][]report.Interval
}

func newNativeSamples(lanes []report.Lane) *nativeSamples {
	n := &nativeSamples{}
	for _, lane := range lanes {
		for _, iv := range lane.Intervals {
			if lane.Role != report.Thread && iv.Stack[len(iv.Stack)-1].Module != "" {
				n.all = append(n.all, iv)
			}
		}
	}
	slices.SortStableFunc(n.all, func(a, b report.Interval) int { return cmp.Compare(a.Start, b.Start) })
	return n
}

// deepen gives the time in calls to C the nearest native stack below that call.
func (n *nativeSamples) deepen(intervals []report.Interval) []report.Interval {
	if len(n.all) == 0 {
		return intervals
	}
	var native []report.Interval
	for _, iv := range intervals {
		if iv.State == report.Syscall {
			native = extendWithin(native, n.below(iv.Stack), rangeOf(iv))
		}
	}
	return overlay(intervals, native)
}

// below returns the samples below a call, each widened towards its neighbours.
func (n *nativeSamples) below(call report.Stack) []report.Interval {
	samples, ok := n.byCall[identityOf(call)]
	if ok {
		return samples
	}
	for _, iv := range n.all {
		if !isBelow(iv.Stack, caller(call)) {
			continue
		}
		reach := history.Range{From: iv.Start - nativeReach, To: iv.End + nativeReach}
		if len(samples) > 0 {
			last := &samples[len(samples)-1]
			lastEnd := last.End - nativeReach
			if iv.End <= lastEnd {
				continue
			}
			border := max(lastEnd, (lastEnd+iv.Start)/2)
			last.End, reach.From = min(last.End, border), max(reach.From, border)
		}
		iv.Alike, iv.Merged = 0, 0
		if iv.Source != report.Inferred {
			iv.Source = report.Sampled
		}
		samples = append(samples, placed(iv, reach))
	}
	if n.byCall == nil {
		n.byCall = map[identity][]report.Interval{}
	}
	n.byCall[identityOf(call)] = samples
	return samples
}
