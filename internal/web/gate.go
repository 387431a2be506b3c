package web

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// Readers of /profiles share the CPU and the heap with the host's real work.
const (
	maxRunning = 2
	maxWaiting = 64
	maxWait    = 15 * time.Second
)

// gate limits the queries that run at once, and those that wait for a turn.
type gate struct {
	turns   chan struct{}
	waiting atomic.Int32
	dropped *atomic.Int64
}

func newGate(dropped *atomic.Int64) *gate {
	return &gate{turns: make(chan struct{}, maxRunning), dropped: dropped}
}

// enter waits for a turn, which lasts until leave is called.
func (g *gate) enter(ctx context.Context) (leave func(), err error) {
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) <= maxWaiting {
		select {
		case g.turns <- struct{}{}:
			return func() { <-g.turns }, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(maxWait):
		}
	}
	g.dropped.Add(1)
	return nil, &problem{
		status: http.StatusServiceUnavailable,
		text:   "Too many queries are waiting.",
		advice: []string{"tailprof answers only a few at once, to spare the service. Try again in a moment."},
	}
}
