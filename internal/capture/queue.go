package capture

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

const maxPending = 512

// pending is a slow request that has ended and is not yet saved.
type pending struct {
	request *request.Request
	end     clock.Time
	group   *aggregate.Group
	done    chan struct{} // closed when it is saved or dropped
	begun   bool
}

func (c *pending) duration() time.Duration { return c.end - c.request.Start() }

// queue holds the slowest pending requests, slowest first. They stay in it while
// they are saved, so that a look-up always finds them.
type queue struct {
	arrived chan struct{}

	mu      sync.Mutex
	entries []*pending
	closed  bool
}

// add returns the request that had to go, if any.
func (q *queue) add(c *pending) (lost *pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return c
	}
	i := sort.Search(len(q.entries), func(i int) bool { return q.entries[i].duration() < c.duration() })
	q.entries = slices.Insert(q.entries, i, c)
	if len(q.entries) > maxPending {
		i = maxPending
		for q.entries[i].begun {
			i--
		}
		lost = q.entries[i]
		lost.begun = true
		q.entries = slices.Delete(q.entries, i, i+1)
	}
	select {
	case q.arrived <- struct{}{}:
	default:
	}
	return lost
}

func (q *queue) list() []*pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.entries)
}

func (q *queue) has(r *request.Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.entries, func(c *pending) bool { return c.request == r })
}

// begin claims c, unless it was dropped or claimed before.
func (q *queue) begin(c *pending) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	free := !c.begun
	c.begun = true
	return free
}

func (q *queue) remove(c *pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries = slices.DeleteFunc(q.entries, func(e *pending) bool { return e == c })
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}
