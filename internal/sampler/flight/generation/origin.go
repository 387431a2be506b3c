package generation

import (
	"context"
	"fmt"
	"math"
	"runtime/trace"
	"strconv"

	"github.com/tailprof/tailprof/internal/request/clock"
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
		trace.Log(context.Background(), markCategory, strconv.FormatInt(int64(clock.Now()), 10))
	}
}

// Origin returns the runtime's monotonic clock at the zero of package clock. It
// relies on no wall clock, and proves that this runtime's trace can be read.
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
		if err := r.Each(func(ev *Event) {
			if ev.Kind != Log || r.String(ev.Text) != markCategory {
				return
			}
			if at, err := strconv.ParseInt(r.String(ev.Message), 10, 64); err == nil {
				origin = min(origin, g.Began+int64(ev.At)-at)
				found++
			}
		}); err != nil {
			return 0, err
		}
	}
	if found == 0 {
		return 0, fmt.Errorf("%w: an event of our own cannot be read back", ErrFormat)
	}
	return origin, nil
}
