package proftest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/report"
)

// Shows reports whether ok holds for some running request's report so far.
func (r *Rig) Shows(ok func(*report.Report) bool) bool {
	p := engine.Of(r.Profiler).Pipeline()
	return slices.ContainsFunc(p.Registry.Running(nil), func(running *request.Request) bool {
		rep, err := p.Reader(p.Store).Load(context.Background(), running.Summary())
		return err == nil && ok(rep)
	})
}

// Dwell keeps a request at one step until the profiler has seen it there, however
// busy the machine. It repeats step until a running request's critical path covers
// that time under part, or under one of the others, and returns the time.
func (r *Rig) Dwell(part string, step func(), others ...string) (took time.Duration) {
	r.t.Helper()
	const unsettled = 50 * time.Millisecond // the next sample may take this from the last
	seen := func(rep *report.Report) bool {
		got := Under(rep.Profile(report.CriticalView), append(others, part)...) - unsettled
		return got > rep.Process.Stalled && Covers(rep, part, got, took) == nil
	}
	for took < Patience {
		start := time.Now()
		step()
		if took += time.Since(start); r.Shows(seen) {
			return took
		}
	}
	r.t.Errorf("gave up waiting until a request is seen in %s", part)
	return took
}

// Covers returns an error unless got, a time in rep, is at least nine tenths of took
// and fits in the request. Stalls belong to no frame. A step that gets too much takes
// it from another, so check each step of a request.
func Covers(rep *report.Report, what string, got, took time.Duration) error {
	if got == 0 || got < took*9/10-rep.Process.Stalled || got > rep.Duration {
		return fmt.Errorf("%s has %v, but took %v: %s", what, got, took, rep.Verdict)
	}
	return nil
}
