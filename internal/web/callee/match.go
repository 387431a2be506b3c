package callee

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const (
	// slack is how far two times of one event may be apart, on clocks that agree.
	slack = 20 * time.Millisecond
	// maxSkew is how far the clocks of two machines may be apart.
	maxSkew = 5 * time.Second
	// unnamed is the misfit of a call whose text does not name the callee.
	unnamed = 50 * time.Millisecond

	maxStretches = 200 // of one request, the longest
	maxMatches   = 8   // of one pair of requests, the best
)

// stretch is a time in which a request waited for another service.
type stretch struct {
	start, end time.Duration
	call       *report.Call // nil where only its stacks tell
}

func stretchesOf(r *report.Report) []*stretch {
	var all []*stretch
	for i, c := range r.Calls {
		if c.Kind == "sql" || c.Kind == "redis" {
			continue
		}
		for _, span := range c.Spans {
			all = append(all, &stretch{span.Start, span.End, &r.Calls[i]})
		}
	}
	for _, lane := range r.Lanes {
		var open *stretch
		for _, iv := range lane.Intervals {
			switch {
			case iv.State == report.Running || !strings.Contains(string(stack.Classify(iv.Stack, iv.State)), "outgoing"):
				open = nil
			case open != nil && open.end == iv.Start && iv.Source != report.Exact:
				open.end = iv.End
			default:
				open = &stretch{start: iv.Start, end: iv.End}
				all = append(all, open)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *stretch) int { return cmp.Compare(b.end-b.start, a.end-a.start) })
	return all[:min(len(all), maxStretches)]
}

// matchesOf returns the stretches of caller that callee may have served, the best first.
func matchesOf(caller, callee *report.Report, stretches []*stretch) []match {
	start := callee.Start.Sub(caller.Start)
	span := slices.IndexFunc(caller.Phases, func(p report.Phase) bool { return p.SpanID != "" && p.SpanID == callee.SpanID })
	if span >= 0 {
		start = caller.Phases[span].Start // on the caller's own clock
	}
	for i, c := range caller.Calls {
		if strings.HasSuffix(c.Profile, "/"+callee.ID) {
			return []match{{caller: caller, callee: callee, stretch: &stretch{call: &caller.Calls[i]}, certain: true}}
		}
	}

	var matches []match
	for _, s := range stretches {
		if misfit, ok := s.fit(caller, callee, start); ok {
			matches = append(matches, match{caller, callee, s, misfit, span >= 0})
		}
	}
	// A recorded call says more than the wait that it was.
	if slices.ContainsFunc(matches, func(m match) bool { return m.call != nil }) {
		matches = slices.DeleteFunc(matches, func(m match) bool { return m.call == nil })
	}
	if len(matches) == 0 && span >= 0 {
		return []match{{caller: caller, callee: callee, stretch: new(stretch), certain: true}}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.misfit, b.misfit) })
	return matches[:min(len(matches), maxMatches)]
}

// fit reports whether callee, which began at start, may have served s, and how badly it fits.
func (s *stretch) fit(caller, callee *report.Report, start time.Duration) (misfit time.Duration, ok bool) {
	length := s.end - s.start
	late, overrun := start-s.start, callee.Duration-length
	oneClock := caller.Host != "" && caller.Host == callee.Host
	// A callee runs on after its caller has given up, or was last saved.
	cutShort := caller.Cancelled != "" || caller.State != report.Done || s.call != nil && s.call.Errors > 0

	if start < 0 && callee.Duration > caller.Duration {
		return 0, false // it encloses the caller
	}
	if s.call == nil {
		// Samples begin late, so the wait need only share most of its time with the callee.
		shared := min(s.end, start+callee.Duration) - max(s.start, start)
		ok = start > -slack && shared > min(length, callee.Duration)/2 && (cutShort || start+callee.Duration < caller.Duration+slack)
		late, overrun = start, start+callee.Duration-s.end
	} else {
		ok = late > -slack && start < s.end && (cutShort || overrun < length/10+slack)
	}
	if oneClock {
		ok = ok && start >= 0
	} else if s.call != nil && late.Abs() < maxSkew && overrun < slack && overrun > -length/10 {
		ok = true
	}

	misfit = late.Abs() / 2
	switch {
	case overrun < 0:
		misfit -= overrun
	case cutShort:
		misfit += overrun / 2
	default:
		misfit += 4 * overrun
	}
	if s.call != nil && !names(s.call, callee) {
		misfit += unnamed
	}
	return misfit, ok
}

func names(c *report.Call, callee *report.Report) bool {
	what := strings.Fields(c.What)
	return c.What == callee.Name || callee.Service != "" && strings.Contains(c.Target, callee.Service) ||
		slices.Contains(what, callee.Path) || slices.Contains(what, callee.Route)
}
