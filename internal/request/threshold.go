package request

import (
	"fmt"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// Rules say when a request is slow.
type Rules struct {
	SLA      time.Duration // 0: judge by the deadline alone
	Fraction float64
	Floor    time.Duration // a deadline cannot lower the threshold below this
}

func (rules *Rules) share(d time.Duration) time.Duration {
	return time.Duration(min(rules.Fraction*float64(d), float64(never)))
}

// RouteSLAs is the routes that have an SLA of their own.
type RouteSLAs map[RouteKey]time.Duration

// RouteKey is a route with one method, or with any if Method is empty.
type RouteKey struct{ Method, Route string }

// For returns a route's SLA, or 0.
func (s RouteSLAs) For(method, route string) time.Duration {
	if sla, ok := s[RouteKey{method, route}]; ok {
		return sla
	}
	return s[RouteKey{"", route}]
}

type basis uint8

const (
	byNothing basis = iota
	bySLA
	byDeadline
	byFloor
	byForce
)

// never is a threshold that no request reaches, and that is safe to add to an instant.
const never = clock.Never / 2

// Threshold returns the duration past which the request is slow.
func (r *Request) Threshold() time.Duration { return time.Duration(r.threshold.Load()) }

// Suspicion returns the age before which no request with this threshold is at risk.
func Suspicion(threshold time.Duration) time.Duration {
	if threshold == never {
		return never
	}
	return min(threshold/10, 100*time.Millisecond)
}

// NearlySlow returns the age from which a request is at risk whatever is normal
// for its route, and its span is linked to a profile that may yet be saved.
func NearlySlow(threshold time.Duration) time.Duration { return threshold / 4 * 3 }

// judge works the threshold out anew. The caller holds mu.
func (r *Request) judge() {
	threshold, _ := r.computeThreshold()
	r.threshold.Store(int64(threshold))
}

func (r *Request) computeThreshold() (time.Duration, basis) {
	if r.forced {
		return 0, byForce
	}
	rules := &r.registry.rules
	threshold, why := never, byNothing
	if r.sla > 0 {
		threshold, why = rules.share(r.sla), bySLA
	}
	if left, ok := r.timeToDeadline(); ok {
		if t := rules.share(left); t < rules.Floor && rules.Floor < threshold {
			return rules.Floor, byFloor
		} else if t >= rules.Floor && t < threshold {
			return t, byDeadline
		}
	}
	return threshold, why
}

func (r *Request) timeToDeadline() (time.Duration, bool) {
	if r.root.deadline.IsZero() {
		return 0, false
	}
	return min(max(clock.Of(r.root.deadline), -never), never) - r.start, true
}

// thresholdSource says where the threshold came from. The caller holds mu.
func (r *Request) thresholdSource() string {
	fraction := r.registry.rules.Fraction
	left, _ := r.timeToDeadline()
	left = left.Round(time.Millisecond)
	switch _, why := r.computeThreshold(); why {
	case bySLA:
		return fmt.Sprintf("%g × the SLA of %v", fraction, r.sla)
	case byDeadline:
		return fmt.Sprintf("%g × the %v left to the deadline", fraction, left)
	case byFloor:
		return fmt.Sprintf("the floor, since only %v was left to the deadline", left)
	case byForce:
		return "the handler asked for a capture"
	}
	return "it has neither an SLA nor a deadline"
}
