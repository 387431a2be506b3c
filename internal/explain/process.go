package explain

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// withStalls gives the time in which the process did not run to [stalled], so
// that no frame is blamed for it.
func (b *builder) withStalls(intervals []report.Interval) []report.Interval {
	if len(b.Process.Stalls)+len(b.Process.Throttles) == 0 {
		return intervals
	}
	stalled := func(iv report.Interval) report.Interval {
		return report.Interval{Start: iv.Start, End: iv.End, Alike: iv.Alike, Stack: stack.StalledStack, State: report.Stalled, Source: report.Tick}
	}
	var stalls, excess []report.Interval
	for _, stall := range b.Process.Stalls {
		for _, iv := range within(intervals, stall) {
			stalls = extend(stalls, stalled(iv))
		}
	}
	intervals = overlay(intervals, stalls)

	// No goroutine can have run for longer than the throttled process got a CPU.
	for _, t := range b.Process.Throttles {
		running := slices.DeleteFunc(within(intervals, t.Range), func(iv report.Interval) bool { return iv.State != report.Running })
		var total time.Duration
		for _, iv := range running {
			total += iv.Duration()
		}
		for _, iv := range running {
			excess = extend(excess, stalled(placed(iv, iv.Start+scaled(iv.Duration(), float64(t.CPU)/float64(total)), iv.End)))
		}
	}
	return overlay(intervals, excess)
}

// measureProcess replaces the estimates of what the process did, if one recording
// covers nine tenths of the request.
func (b *builder) measureProcess(critical []report.Interval) {
	p := &b.rep.Process
	for _, iv := range critical {
		if iv.State == report.Stalled {
			p.Stalled += iv.Duration()
		}
	}
	for _, rec := range b.Trace.Recordings {
		r := rec.Intersect(b.during)
		if r.Duration() < b.during.Duration()*9/10 {
			continue
		}
		p.GCCycles, p.GCPause, p.GCAssist, p.SchedDelay, p.Estimated = 0, 0, 0, delayP99(rec.During(r), r), false
		for _, pause := range pausesIn(&rec, r) {
			p.GCPause += pause.Intersect(r).Duration()
		}
		for _, gen := range rec.During(r) {
			p.GCCycles += count(gen.Cycles, r)
			for _, assist := range gen.Assists {
				p.GCAssist += assist.Intersect(r).Duration()
			}
		}
	}
}

// pausesIn returns the times that overlap r for which the collector stopped the world.
func pausesIn(rec *evidence.Recording, r evidence.Range) (pauses []evidence.Range) {
	for _, gen := range rec.During(r) {
		pauses = append(pauses, overlapping(gen.Pauses, r, func(r evidence.Range) evidence.Range { return r })...)
	}
	return pauses
}

// delayP99 returns the 99th percentile of the waits for a CPU that ended in r.
func delayP99(generations []*evidence.Generation, r evidence.Range) time.Duration {
	total := 0
	for _, gen := range generations {
		total += count(gen.Delayed, r)
	}
	rank := total/100 + 1 // from the longest

	var longest []time.Duration
	for _, gen := range generations {
		wanted := len(longest) + min(rank, count(gen.Delayed, r))
		for i := 0; len(longest) < wanted; i++ {
			if d := gen.Delays[i]; r.From <= d.At && d.At < r.To {
				longest = append(longest, d.Length)
			}
		}
	}
	if len(longest) < rank {
		return 0
	}
	slices.Sort(longest)
	return longest[len(longest)-rank]
}

// count returns how many of the ordered instants lie in r.
func count(instants []time.Duration, r evidence.Range) int {
	from, _ := slices.BinarySearch(instants, r.From)
	to, _ := slices.BinarySearch(instants, r.To)
	return max(0, to-from)
}
