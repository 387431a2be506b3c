package generation

import (
	"context"
	"fmt"
	"math"
	rtrace "runtime/trace"
	"strconv"

	"golang.org/x/exp/trace"

	"github.com/tailprof/tailprof/internal/clock"
)

const (
	markCategory = "tailprof.clock"
	// A mark is late by however long its goroutine was interrupted, so the
	// best of a few is taken.
	marks = 3
)

// MarkClock writes the present time into the trace, for [Origin] to find.
func MarkClock() {
	for range marks {
		rtrace.Log(context.Background(), markCategory, strconv.FormatInt(int64(clock.Now()), 10))
	}
}

// Origin returns the runtime's monotonic clock at the zero of package clock. It
// relies on no wall clock, and proves that the decoder can read this runtime.
func Origin(generations []*Raw) (int64, error) {
	origin, found := int64(math.MaxInt64), 0
	for _, g := range generations {
		if !g.Kept() {
			continue
		}
		r, err := g.Open(false)
		if err != nil {
			return 0, err
		}
		var began trace.Time
		for found < marks {
			ev, err := r.ReadEvent()
			if err != nil {
				break
			}
			switch {
			case ev.Kind() == trace.EventSync && ev.Sync().ClockSnapshot != nil:
				began = ev.Sync().ClockSnapshot.Trace
			case ev.Kind() == trace.EventLog && ev.Log().Category == markCategory:
				if at, err := strconv.ParseInt(ev.Log().Message, 10, 64); err == nil {
					origin = min(origin, g.Began+int64(ev.Time()-began)-at)
					found++
				}
			}
		}
	}
	if found == 0 {
		return 0, fmt.Errorf("%w: an event of our own cannot be read back", ErrFormat)
	}
	return origin, nil
}
