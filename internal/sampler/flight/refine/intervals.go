package refine

import (
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/interval"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/report"
)

// All lists of intervals here are in order and free of overlaps.

func rangeOf(iv report.Interval) history.Range { return history.Range{From: iv.Start, To: iv.End} }

// placed returns iv at another time. A part of an interval that stands for
// several keeps its share of them.
func placed(iv report.Interval, r history.Range) report.Interval {
	if iv.Merged > 0 && r.Duration() < iv.Duration() {
		iv.Merged = int(float64(iv.Merged) * float64(r.Duration()) / float64(iv.Duration()))
	}
	iv.Start, iv.End = r.From, r.To
	return iv
}

func shifted(intervals []report.Interval, by time.Duration) []report.Interval {
	moved := slices.Clone(intervals)
	for i := range moved {
		moved[i].Start += by
		moved[i].End += by
	}
	return moved
}

// overlapping returns the intervals that overlap r, uncut.
func overlapping(intervals []report.Interval, r history.Range) []report.Interval {
	if r.Duration() == 0 {
		return nil
	}
	from := sort.Search(len(intervals), func(i int) bool { return intervals[i].End > r.From })
	to := sort.Search(len(intervals), func(i int) bool { return intervals[i].Start >= r.To })
	return intervals[from:max(from, to)]
}

// extendWithin appends what lies in r of src.
func extendWithin(dst, src []report.Interval, r history.Range) []report.Interval {
	for _, iv := range overlapping(src, r) {
		dst = interval.Extend(dst, placed(iv, rangeOf(iv).Intersect(r)))
	}
	return dst
}

// overlay returns top, with base wherever top has a gap.
func overlay(base, top []report.Interval) []report.Interval {
	if len(base) == 0 || len(top) == 0 {
		return slices.Concat(base, top)
	}
	joined := make([]report.Interval, 0, len(top)+2)
	at := base[0].Start
	for _, iv := range top {
		joined = interval.Extend(extendWithin(joined, base, history.Range{From: at, To: iv.Start}), iv)
		at = iv.End
	}
	return extendWithin(joined, base, history.Range{From: at, To: base[len(base)-1].End})
}

func totalOf(intervals []report.Interval) time.Duration {
	var total time.Duration
	for _, iv := range intervals {
		total += iv.Duration() * time.Duration(1+iv.Alike)
	}
	return total
}
