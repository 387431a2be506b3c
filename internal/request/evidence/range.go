package evidence

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// Range is a stretch of time.
type Range struct{ From, To clock.Time }

// Duration returns the range's length, or 0 if it is empty.
func (r Range) Duration() time.Duration {
	if r.To <= r.From {
		return 0
	}
	return r.To - r.From
}

// Intersect returns what r and o have in common, which may be empty.
func (r Range) Intersect(o Range) Range { return Range{max(r.From, o.From), min(r.To, o.To)} }
