package capture

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

const (
	maxPending = 512
	// By this time after its end, what else is known of a request has been forgotten.
	maxWait = 30 * time.Second
)

// kind is the same for requests of which a few say as much as all.
type kind struct{ name, cause string }

// pending is a slow request that has ended and is not yet saved.
type pending struct {
	request   *request.Request // a copy, which holds nothing of the host's
	kind      kind
	duration  time.Duration
	summary   report.Summary                 // from a cheap look
	explained atomic.Pointer[report.Summary] // from a report, if a reader has needed one
	group     *aggregate.Group
	done      chan struct{} // closed when it is saved or dropped
}

func (c *pending) end() clock.Time { return c.request.Start() + c.duration }

// queue is fair to the kinds of requests: they take turns to be saved, the slowest
// of each first, and when it is full the kind with the most loses its fastest.
type queue struct {
	mu     sync.Mutex
	byKind map[kind][]*pending // the slowest first; none is empty
	turns  []kind              // whose turn is next comes first
	size   int
	saving *pending // it stays in sight, so that a look-up always finds it
	closed bool
}

// add returns the request that had to go, if any.
func (q *queue) add(c *pending) (lost *pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return c
	}
	if q.byKind == nil {
		q.byKind = map[kind][]*pending{}
	}
	alike := q.byKind[c.kind]
	if len(alike) == 0 {
		q.turns = append(q.turns, c.kind)
	}
	q.byKind[c.kind] = slices.Insert(alike, sort.Search(len(alike), func(i int) bool { return alike[i].duration < c.duration }), c)
	if q.size++; q.size <= maxPending {
		return nil
	}
	var most []*pending
	for _, alike := range q.byKind {
		if len(alike) > len(most) || len(alike) == len(most) && alike[len(alike)-1].duration < most[len(most)-1].duration {
			most = alike
		}
	}
	return q.remove(most[0].kind, len(most)-1)
}

func (q *queue) remove(k kind, i int) *pending {
	c := q.byKind[k][i]
	if q.byKind[k], q.size = slices.Delete(q.byKind[k], i, i+1), q.size-1; len(q.byKind[k]) == 0 {
		delete(q.byKind, k)
		q.turns = slices.DeleteFunc(q.turns, func(other kind) bool { return other == k })
	}
	return c
}

// next returns the request to save now, or nil.
func (q *queue) next() *pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.turns) > 0 {
		k := q.turns[0]
		q.turns = append(q.turns[1:], k)
		q.saving = q.remove(k, 0)
	}
	return q.saving
}

// saved forgets the request that next returned.
func (q *queue) saved() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.saving = nil
}

// takeEndedBefore removes and returns those that have waited since before an instant.
func (q *queue) takeEndedBefore(t clock.Time) (old []*pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for k, alike := range q.byKind {
		for i := len(alike) - 1; i >= 0; i-- {
			if alike[i].end() < t {
				old = append(old, q.remove(k, i))
			}
		}
	}
	return old
}

func (q *queue) list() (all []*pending) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.saving != nil {
		all = append(all, q.saving)
	}
	for _, alike := range q.byKind {
		all = append(all, alike...)
	}
	return all
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}
