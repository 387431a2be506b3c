package pace

import (
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// Request is a running request.
type Request struct {
	Start     clock.Time
	Threshold time.Duration
	// What follows is its route's history.
	Usual  time.Duration // the 99th percentile of those that were not slow; 0 if unknown
	Stream bool          // slow ones have been coming steadily
}

// Survey is the sum of one look at the running requests.
type Survey struct {
	Running, AtRisk int
	Slow            int        // past their threshold
	Next            clock.Time // when another will be at risk; 0 if none is known to

	Stream   bool // one at risk is the next in a stream of like outliers
	Outlier  bool // one at risk is not
	Fresh    bool // and is not old either
	Deserves bool // and is past its threshold, or its route is known to be faster
}

// Add counts a request, and reports whether it is at risk: past request.Suspicion
// and unusual for its route, or else nearly slow.
func (s *Survey) Add(r Request, now clock.Time) (atRisk bool) {
	s.Running++
	age := now - r.Start
	riskAge := max(request.Suspicion(r.Threshold), min(time.Duration(unusual*float64(r.Usual)), request.NearlySlow(r.Threshold)))
	if age < riskAge {
		if s.Next == 0 || r.Start+riskAge < s.Next {
			s.Next = r.Start + riskAge
		}
		return false
	}
	s.AtRisk++
	if age > r.Threshold {
		s.Slow++
	}
	fresh := !r.Stream && age < r.Threshold+oldAge
	s.Stream, s.Outlier, s.Fresh = s.Stream || r.Stream, s.Outlier || !r.Stream, s.Fresh || fresh
	// A route with no history may simply take this long.
	s.Deserves = s.Deserves || fresh && (r.Usual > 0 || age > r.Threshold)
	return true
}
