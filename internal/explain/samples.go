package explain

import (
	"iter"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// A goroutine that runs again within this time is taken to be at the same work.
const briefBreak = 100 * time.Millisecond

func sampleRange(s evidence.Sample) evidence.Range { return s.Range }

// readSamples cuts the samples to the request, and gives every goroutine a stack.
func (b *builder) readSamples() {
	for _, s := range overlapping(b.Samples, b.during, sampleRange) {
		s.Range, s.Goroutines = s.Intersect(b.during), slices.Clone(s.Goroutines)
		for i := range s.Goroutines {
			g := &s.Goroutines[i]
			if g.Stack == nil && g.Role == report.Thread {
				g.Stack = report.Stack{b.frame(report.Frame{Func: "[thread " + g.Thread + "]"})}
			}
			g.Stack = b.stacks.Intern(g.Stack)
		}
		b.samples = append(b.samples, s)
	}
	before, after := nearestWork(slices.All(b.samples)), nearestWork(slices.Backward(b.samples))
	for g, nearest := range before {
		if later := after[g]; later.Stack != nil && (nearest.Stack == nil || later.distance < nearest.distance) {
			nearest = later
		}
		if g.Stack = b.stacks.Intern(stack.UnsampledStack); nearest.Stack != nil {
			g.Stack, g.State, g.Reason = nearest.Stack, nearest.State, nearest.Reason
		}
	}
}

// standIn is a sample of a goroutine's work, for one that has no stack.
type standIn struct {
	evidence.Goroutine
	distance time.Duration
}

// nearestWork returns, for each goroutine without a stack, the last one in the
// given order that it had in the same spell of work. A wait never stands in: that
// would blame a sleep for the computing next to it.
func nearestWork(samples iter.Seq2[int, evidence.Sample]) map[*evidence.Goroutine]standIn {
	type spell struct {
		work       evidence.Goroutine
		seen, last evidence.Range
	}
	apart := func(a, b evidence.Range) time.Duration { return max(a.From-b.To, b.From-a.To) }
	spells, found := map[uint64]spell{}, map[*evidence.Goroutine]standIn{}
	for _, s := range samples {
		for i := range s.Goroutines {
			g := &s.Goroutines[i]
			id := g.ID
			if g.Role == report.Handler {
				id = 0
			} else if id == 0 && g.Stack != nil || g.Role == report.Thread {
				continue
			}
			switch current := spells[id]; {
			case g.Stack == nil:
				if apart(s.Range, current.last) > briefBreak || current.work.Phase != g.Phase {
					current = spell{}
				}
				found[g], current.last = standIn{current.work, apart(s.Range, current.seen)}, s.Range
				spells[id] = current
			case g.State == report.Running || stack.Calls(g.Stack, "runtime.cgocallback"): // which frame pointers cannot read either
				spells[id] = spell{*g, s.Range, s.Range}
			}
		}
	}
	return found
}

// split returns a sample's handler, or nil, and its other goroutines.
func split(s evidence.Sample) (handler *evidence.Goroutine, others []evidence.Goroutine) {
	if len(s.Goroutines) > 0 && s.Goroutines[0].Role == report.Handler {
		return &s.Goroutines[0], s.Goroutines[1:]
	}
	return nil, s.Goroutines
}

func intervalOf(g *evidence.Goroutine, r evidence.Range) report.Interval {
	return report.Interval{Start: r.From, End: r.To, Stack: g.Stack, State: g.State, Source: report.Tick, Reason: g.Reason, Phase: g.Phase, Alike: g.Count - 1}
}

// extendSampled appends an interval from a sample. So that goroutines together
// never compute for longer than the CPUs could, its starved share is a wait for one.
func extendSampled(intervals []report.Interval, iv report.Interval, starved float64) []report.Interval {
	if iv.State == report.Running && iv.Stack[len(iv.Stack)-1].Module == "" {
		border := iv.End - scaled(iv.Duration(), starved)
		intervals = extend(intervals, placed(iv, iv.Start, border))
		iv.Start, iv.State = border, report.Runnable
	}
	return extend(intervals, iv)
}

// sampledHandler returns the handler's time by samples, without a gap.
func (b *builder) sampledHandler() []report.Interval {
	var seen []report.Interval
	for _, s := range b.samples {
		if handler, _ := split(s); handler != nil {
			seen = extendSampled(seen, intervalOf(handler, s.Range), s.Starved)
		}
	}
	unseen := report.Interval{Stack: b.stacks.Intern(stack.UnobservedStack), State: report.Unobserved, Source: report.NoSource}
	return overlay([]report.Interval{placed(unseen, b.during.From, b.during.To)}, seen)
}
