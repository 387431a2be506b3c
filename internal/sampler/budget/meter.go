package budget

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

const (
	timedOneIn = 64
	// A longer stretch has lost its CPU meanwhile.
	longestStretch = 50 * time.Microsecond
)

// Meter estimates the time of very many short stretches of work, by timing a few
// of them. Its zero value is ready, and it is safe for concurrent use.
type Meter struct{ total atomic.Int64 }

// Start begins a stretch. Pass its result to Stop.
func (*Meter) Start() clock.Time {
	if rand.Uint32()%timedOneIn != 0 {
		return 0
	}
	return clock.Now()
}

// Stop ends a stretch.
func (m *Meter) Stop(start clock.Time) {
	if start != 0 {
		m.total.Add(int64(timedOneIn * min(clock.Now()-start, longestStretch)))
	}
}

// Total returns the estimate.
func (m *Meter) Total() time.Duration { return time.Duration(m.total.Load()) }
