package assemble

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// critical returns the critical path for one tick, whose handler is first. A
// tick cannot see whom the handler waits for, so the candidates share the time.
func critical(seen []named) []report.Interval {
	handler := seen[0].Interval
	candidates := awaited(handler, seen[1:])
	if len(candidates) == 0 {
		return []report.Interval{handler}
	}
	var total, before int
	for _, c := range candidates {
		total += 1 + c.Alike
	}
	at := func(share int) time.Duration {
		return handler.Start + handler.Duration()*time.Duration(share)/time.Duration(total)
	}
	shares := make([]report.Interval, len(candidates))
	for i, c := range candidates {
		after := before + 1 + c.Alike
		shares[i] = report.Interval{
			Start: at(before), End: at(after), Stack: slices.Concat(handler.Stack, c.Stack),
			State: c.State, Source: report.Inferred, Reason: c.Reason, Phase: cmp.Or(c.Phase, handler.Phase),
		}
		before = after
	}
	return shares
}

// awaited returns those of others that the handler may be waiting for.
func awaited(handler report.Interval, others []named) []named {
	if len(others) == 0 || handler.State == report.Running || handler.State == report.Runnable {
		return nil
	}
	if slices.ContainsFunc(handler.Stack, func(f *report.Frame) bool { return f.Func == "runtime.cgocall" }) {
		return slices.DeleteFunc(slices.Clone(others), func(n named) bool { return n.role != report.Thread })
	}
	if !stack.Classify(handler.Stack, handler.State).ForGoroutines() {
		return nil
	}
	// One that waits for a WaitGroup is only passing on the wait for its own children.
	working := slices.DeleteFunc(slices.Clone(others), func(n named) bool { return stack.Classify(n.Stack, n.State) == stack.WaitGroup })
	if len(working) == 0 {
		return others
	}
	return working
}
