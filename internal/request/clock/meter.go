package clock

import (
	"sync/atomic"
	"time"
)

const (
	timedOneIn = 64
	// A longer stretch has lost its CPU meanwhile.
	longestStretch = 50 * time.Microsecond
)

// Meter estimates the time of very many short stretches of work, by timing a few
// of them. Its zero value is ready, and it is safe for concurrent use.
type Meter struct{ total atomic.Int64 }

// Since ends a stretch that began at start. A hash of start picks those that are
// timed, so the others touch no memory.
func (m *Meter) Since(start Time) {
	if uint64(start)*0x9e3779b97f4a7c15 < 1<<64/timedOneIn {
		m.add(start)
	}
}

func (m *Meter) add(start Time) { m.total.Add(int64(timedOneIn * min(Now()-start, longestStretch))) }

// Total returns the estimate.
func (m *Meter) Total() time.Duration { return time.Duration(m.total.Load()) }
