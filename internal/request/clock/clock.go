// Package clock is the one monotonic time base of all evidence, so that a jump
// of the wall clock changes no duration.
package clock

import (
	"math"
	"time"
)

// Time is an instant, as the time since the program began.
type Time = time.Duration

// Never is later than every instant.
const Never Time = math.MaxInt64

var base = time.Now()

// Now returns the present instant.
func Now() Time { return time.Since(base) }

// Of returns the instant of t.
func Of(t time.Time) Time { return t.Sub(base) }

// Wall returns what the wall clock, as it is set now, makes of t.
func Wall(t Time) time.Time {
	now := time.Now()
	return now.Add(t - now.Sub(base)).Round(0)
}
