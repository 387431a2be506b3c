package assemble

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// A handler that is back at the same thing within this time has not left off.
const briefBreak = 100 * time.Millisecond

// handlerRuns returns the runs that stand for the handler. A glance says when it
// did what, but only a tick has a running stack, native frames and the goroutines
// that it waited for. So a glance gives way to the nearest tick that fell in the
// same spell of the same thing.
func handlerRuns(rec request.Record) []request.Run {
	if rec.Glanced == nil {
		return rec.Runs
	}
	all := slices.DeleteFunc(slices.Clone(rec.Glanced), func(run request.Run) bool { return !seesHandler(run) })
	before, after := nearestTicks(all, slices.All(all)), nearestTicks(all, slices.Backward(all))
	var runs []request.Run
	for i, run := range all {
		switch earlier, later := before[i], after[i]; {
		case earlier != nil && later != nil && earlier != later:
			border := min(max((earlier.To+later.From)/2, run.From), run.To)
			runs = append(runs, request.Run{From: run.From, To: border, Sights: earlier.Sights})
			run.From, run.Sights = border, later.Sights
		case earlier != nil || later != nil:
			run.Sights = cmp.Or(earlier, later).Sights
		}
		runs = append(runs, run)
	}
	return slices.DeleteFunc(runs, func(run request.Run) bool { return run.From == run.To })
}

// nearestTicks returns for each run the last tick of its spell, in the given order.
func nearestTicks(runs []request.Run, order iter.Seq2[int, request.Run]) []*request.Run {
	type spell struct{ tick, last *request.Run }
	spells := map[request.PCs]spell{}
	ticks := make([]*request.Run, len(runs))
	for i, run := range order {
		key := asGlance(run.Sights[0])
		s := spells[key]
		if !run.Sights[0].Glance {
			s.tick = &runs[i]
		} else if s.last != nil && max(run.From-s.last.To, s.last.From-run.To) > briefBreak {
			s.tick = nil
		}
		ticks[i], spells[key] = s.tick, spell{s.tick, &runs[i]}
	}
	return ticks
}

// asGlance returns what a glance would have seen in the place of s.
func asGlance(s request.Sight) request.PCs {
	if !s.Glance && stack.State(stack.Frames(s.PCs.Slice()[:1])) == report.Running {
		return request.PCs{}
	}
	return s.PCs
}
