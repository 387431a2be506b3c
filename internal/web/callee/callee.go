// Package callee finds, among the profiles of one trace, those of the requests
// that served a request's calls, and theirs in turn.
//
// A profile does not record who called it. Its span id may be that of the
// caller's span, and the caller may have been told its id; otherwise it belongs
// to the call whose time it fits best.
package callee

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// MaxLoaded is how many of a trace's other profiles [Find] reads.
const MaxLoaded = 20

// Find returns the callees of r. trace lists the requests of its trace, slowest
// first. One that cannot be loaded still counts as a callee, but not as a caller.
func Find(ctx context.Context, load func(context.Context, report.Summary) (*report.Report, error), r *report.Report, trace []report.Summary) []document.Callee {
	all := []*report.Report{r}
	for _, s := range trace {
		if len(all) > MaxLoaded {
			break
		}
		if slices.ContainsFunc(all, func(known *report.Report) bool { return known.ID == s.ID }) {
			continue
		}
		other, err := load(ctx, s)
		if err != nil {
			other = &report.Report{Summary: s}
		}
		all = append(all, other)
	}
	return below(r, all, callers(all))
}

// match says that callee may have served a stretch of caller.
type match struct {
	caller, callee *report.Report
	*stretch
	misfit  time.Duration
	certain bool
}

// callers gives each request at most one caller, the best fits first, and never closes a cycle.
func callers(all []*report.Report) map[*report.Report]match {
	var matches []match
	for _, caller := range all {
		stretches := stretchesOf(caller)
		for _, callee := range all {
			if callee != caller {
				matches = append(matches, matchesOf(caller, callee, stretches)...)
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		if a.certain != b.certain {
			if a.certain {
				return -1
			}
			return 1
		}
		return cmp.Compare(a.misfit, b.misfit)
	})

	chosen, taken := map[*report.Report]match{}, map[*stretch]bool{}
	// A call has one callee as a rule, but a proxy that retries or fans out gives it more.
	for _, shared := range []bool{false, true} {
		for _, m := range matches {
			above := m.caller
			for above != nil && above != m.callee {
				above = chosen[above].caller
			}
			if _, done := chosen[m.callee]; !done && above == nil && (shared || m.certain || !taken[m.stretch]) {
				chosen[m.callee], taken[m.stretch] = m, true
			}
		}
	}
	return chosen
}

func below(r *report.Report, all []*report.Report, callers map[*report.Report]match) []document.Callee {
	var callees []document.Callee
	for _, other := range all {
		if m := callers[other]; m.caller == r {
			callees = append(callees, document.Callee{Summary: other.Summary, Via: m.call, ByTime: !m.certain, Callees: below(other, all, callers)})
		}
	}
	return callees
}
