package explain

import (
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// All lists of intervals here are in order and free of overlaps.

func rangeOf(iv report.Interval) evidence.Range { return evidence.Range{From: iv.Start, To: iv.End} }

// placed returns iv at another time.
func placed(iv report.Interval, from, to time.Duration) report.Interval {
	iv.Start, iv.End = from, to
	return iv
}

// clipped returns the part of iv that lies in r.
func clipped(iv report.Interval, r evidence.Range) report.Interval {
	return placed(iv, max(iv.Start, r.From), min(iv.End, r.To))
}

// likeness is the same for intervals that differ only in their time.
type likeness struct {
	stack         stack.Key
	state         report.State
	source        report.Source
	reason, phase string
	alike         int
}

func likenessOf(iv *report.Interval) likeness {
	return likeness{stack.KeyOf(iv.Stack), iv.State, iv.Source, iv.Reason, iv.Phase, iv.Alike}
}

// extend appends iv, unless it is empty or only continues the last interval.
func extend(intervals []report.Interval, iv report.Interval) []report.Interval {
	if iv.End <= iv.Start {
		return intervals
	}
	if n := len(intervals) - 1; n >= 0 && intervals[n].End == iv.Start && likenessOf(&intervals[n]) == likenessOf(&iv) {
		intervals[n].End = iv.End
		return intervals
	}
	return append(intervals, iv)
}

// overlapping returns the elements of an ordered list that overlap r, uncut.
func overlapping[E any](list []E, r evidence.Range, rangeOf func(E) evidence.Range) []E {
	if r.Duration() == 0 {
		return nil
	}
	list = list[sort.Search(len(list), func(i int) bool { return rangeOf(list[i]).To > r.From }):]
	return list[:sort.Search(len(list), func(i int) bool { return rangeOf(list[i]).From >= r.To })]
}

// extendWithin appends what lies between two instants of src.
func extendWithin(dst, src []report.Interval, from, to time.Duration) []report.Interval {
	r := evidence.Range{From: from, To: to}
	for _, iv := range overlapping(src, r, rangeOf) {
		dst = extend(dst, clipped(iv, r))
	}
	return dst
}

// overlay returns top, with base wherever top has a gap.
func overlay(base, top []report.Interval) []report.Interval {
	if len(base) == 0 {
		return top
	}
	joined := make([]report.Interval, 0, len(top)+2)
	at := base[0].Start
	for _, iv := range top {
		joined, at = extend(extendWithin(joined, base, at, iv.Start), iv), iv.End
	}
	return extendWithin(joined, base, at, base[len(base)-1].End)
}

// within returns a copy of what lies in r.
func within(intervals []report.Interval, r evidence.Range) []report.Interval {
	return extendWithin(nil, intervals, r.From, r.To)
}

func shifted(intervals []report.Interval, by time.Duration) []report.Interval {
	moved := make([]report.Interval, len(intervals))
	for i, iv := range intervals {
		moved[i] = placed(iv, iv.Start+by, iv.End+by)
	}
	return moved
}

func totalOf(intervals []report.Interval) (total time.Duration) {
	for _, iv := range intervals {
		total += iv.Duration() * time.Duration(1+iv.Alike)
	}
	return total
}

func scaled(d time.Duration, share float64) time.Duration { return time.Duration(float64(d) * share) }
