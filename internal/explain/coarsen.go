package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// Coarsening gives up places in time, but never changes the total of a stack.

// The size of a report. Only distinct stacks can take it past these.
const (
	maxPathIntervals  = 1500 // in the handler's lane, and in the critical path
	maxOtherIntervals = 2500 // in all other lanes together
	maxLanes          = 100
)

// coarsen merges like intervals that lie near each other, until at most limit
// remain or all are unlike.
func coarsen(intervals []report.Interval, limit int) []report.Interval {
	if len(intervals) <= limit {
		return intervals
	}
	numbers := map[likeness]int{}
	kinds := make([]int, len(intervals))
	for i, iv := range intervals {
		k := likenessOf(&iv)
		if _, ok := numbers[k]; !ok {
			numbers[k] = len(numbers)
		}
		kinds[i] = numbers[k]
	}

	whole := intervals[len(intervals)-1].End - intervals[0].Start
	merged := make([]report.Interval, 0, 4*limit)
	for width := max(1, whole/time.Duration(limit)); ; width *= 2 {
		merged = mergeWithin(merged[:0], intervals, kinds, len(numbers), width)
		if len(merged) <= limit || width >= whole {
			return merged
		}
	}
}

// mergeWithin cuts intervals into groups that span at most width, and appends
// each group's total for each kind, end to end. A longer interval stays in place.
func mergeWithin(merged, intervals []report.Interval, kinds []int, kindCount int, width time.Duration) []report.Interval {
	place := make([]int, kindCount) // of each kind in merged, plus one
	for i := 0; i < len(intervals); {
		first, at := len(merged), intervals[i].Start
		for began := i; i < len(intervals) && (i == began || intervals[i].End-at <= width); i++ {
			if j := place[kinds[i]] - 1; j >= first {
				merged[j].End += intervals[i].Duration()
				merged[j].Merged += 1 + intervals[i].Merged
			} else {
				merged = append(merged, intervals[i])
				place[kinds[i]] = len(merged)
			}
		}
		for j := first; j < len(merged); j++ {
			merged[j].Start, merged[j].End = at, at+merged[j].Duration()
			at = merged[j].End
		}
	}
	return merged
}

// boundLanes keeps the lanes that matter most, folds the others, and coarsens all.
func (b *builder) boundLanes(lanes []report.Lane) []report.Lane {
	lanes[0].Intervals = coarsen(lanes[0].Intervals, maxPathIntervals)
	others := lanes[1:]
	if len(lanes) > maxLanes {
		others = b.foldLanes(others)
	}
	slices.SortStableFunc(others, func(a, b report.Lane) int { return cmp.Compare(a.Intervals[0].Start, b.Intervals[0].Start) })

	count := 0
	for _, lane := range others {
		count += len(lane.Intervals)
	}
	if count > maxOtherIntervals {
		for i, lane := range others {
			share := maxOtherIntervals/2/len(others) + maxOtherIntervals/2*len(lane.Intervals)/count
			others[i].Intervals = coarsen(lane.Intervals, max(1, share))
		}
	}
	return append(lanes[:1:1], others...)
}

func (b *builder) foldLanes(lanes []report.Lane) []report.Lane {
	const maxFolds = 16
	type ranked struct {
		report.Lane
		weight time.Duration
	}
	ranking := make([]ranked, len(lanes))
	for i, lane := range lanes {
		ranking[i] = ranked{lane, totalOf(lane.Intervals)}
		if m := b.members[lane.ID]; lane.Role == report.Thread || m != nil && m.critical {
			ranking[i].weight += 1000 * b.during.Duration()
		}
	}
	slices.SortStableFunc(ranking, func(a, b ranked) int { return cmp.Compare(b.weight, a.weight) })

	var kept []report.Lane
	var folds [][]report.Lane
	for _, lane := range ranking {
		if len(kept) < maxLanes-1-maxFolds {
			kept = append(kept, lane.Lane)
			continue
		}
		i := slices.IndexFunc(folds, func(fold []report.Lane) bool { return fold[0].Name == lane.Name && fold[0].Role == lane.Role })
		if i < 0 {
			if len(folds) < maxFolds {
				folds = append(folds, nil)
			}
			i = len(folds) - 1
		}
		folds[i] = append(folds[i], lane.Lane)
	}
	b.note("%d lanes are folded into %d: their totals are exact, but not their places in time.", len(lanes)-len(kept), len(folds))
	for _, alike := range folds {
		kept = append(kept, fold(alike))
	}
	return kept
}

// fold returns one lane with the time of many, as that of alike goroutines.
func fold(lanes []report.Lane) report.Lane {
	if len(lanes) == 1 {
		return lanes[0]
	}
	folded := report.Lane{Name: lanes[0].Name, Role: lanes[0].Role}
	window := rangeOf(lanes[0].Intervals[0])
	place := map[likeness]int{}
	var sums []report.Interval // from 0 to their total
	for _, lane := range lanes {
		if lane.Name != folded.Name {
			folded.Name = "other goroutines"
		}
		for _, iv := range lane.Intervals {
			window = evidence.Range{From: min(window.From, iv.Start), To: max(window.To, iv.End)}
			total, count := iv.Duration()*time.Duration(1+iv.Alike), (1+iv.Merged)*(1+iv.Alike)
			iv.Start, iv.End, iv.Alike, iv.Merged = 0, 0, 0, -1
			k := likenessOf(&iv)
			if _, ok := place[k]; !ok {
				place[k], sums = len(sums), append(sums, iv)
			}
			sums[place[k]].End += total
			sums[place[k]].Merged += count
		}
	}

	// Each total is laid out for so many goroutines that all fit, and what the
	// division leaves over goes to an interval with one more.
	width := totalOf(sums)/max(1, window.Duration()-time.Duration(len(sums))) + 1
	at := window.From
	for _, sum := range sums {
		length, over := sum.End/width, sum.End%width
		add := func(length, goroutines time.Duration, merged int) {
			if length > 0 && goroutines > 0 {
				sum.Start, sum.End, sum.Alike, sum.Merged = at, at+length, int(goroutines)-1, merged
				folded.Intervals = append(folded.Intervals, sum)
				at += length
			}
		}
		if length == 0 {
			add(min(1, window.To-at), over, 0)
			continue
		}
		add(length-1, width, sum.Merged/int(width))
		add(1, width+over, 0)
	}
	return folded
}
