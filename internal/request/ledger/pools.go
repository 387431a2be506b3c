package ledger

import (
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

// database/sql tells a driver nothing of a wait for a connection. Samples show the
// wait, but not the pool, which may not even be a wrapped one. So a wait is laid
// to a pool only if that alone was full, and has had waiters.

const (
	// sampleGap is how long after its last sample a wait is taken to go on.
	sampleGap = 2 * time.Second
	// A pool is full if this share of its units is held. The rest is for handing over.
	fullShare = 0.8
)

// Pool is a pool of database/sql.
type Pool interface {
	// State returns the limit on its connections, which is 0 if there is none or it
	// cannot be told, and whether anyone may have begun to wait since a time.
	State(since clock.Time) (units int, waited bool)
}

var pools struct {
	sync.Mutex
	open []*Resource
}

// NewPool returns the resource of a pool, which is known to the process until Close.
func NewPool(name string, pool Pool) *Resource {
	r := New(name, "a connection", 0)
	r.pool = pool
	pools.Lock()
	defer pools.Unlock()
	pools.open = append(pools.open, r)
	return r
}

// Close undoes NewPool.
func (r *Resource) Close() {
	pools.Lock()
	defer pools.Unlock()
	pools.open = slices.DeleteFunc(pools.open, func(open *Resource) bool { return open == r })
}

// HasPools reports whether any pool of database/sql is wrapped.
func HasPools() bool {
	pools.Lock()
	defer pools.Unlock()
	return len(pools.open) > 0
}

// SawPoolWait records that a goroutine of the request, or 0 if it is not known
// which, waited for a connection of database/sql.
func (u *User) SawPoolWait(during evidence.Range, goroutine uint64) {
	u.sampled.Store(true)
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range u.waits {
		if w := &u.waits[i]; w.resource == nil && w.goroutine == goroutine && during.From <= w.To && w.From <= during.To {
			w.From, w.To = min(w.From, during.From), max(w.To, during.To)
			return
		}
	}
	if !u.finished {
		u.add(wait{Range: during, goroutine: goroutine})
	}
}

// leavePoolWait notes that a goroutine has got a connection.
func (u *User) leavePoolWait(goroutine uint64) {
	if !u.sampled.Load() {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range u.waits {
		if w := &u.waits[i]; w.resource == nil && w.goroutine == goroutine {
			w.serial = 0
		}
	}
}

// fullPool returns the pool that a wait was for, or nil if that cannot be told.
// The wait began no earlier than since.
func fullPool(during evidence.Range, since, now clock.Time) (full *Resource) {
	pools.Lock()
	open := slices.Clone(pools.open)
	pools.Unlock()
	for _, r := range open {
		units, waited := r.pool.State(since)
		if units == 0 || !waited {
			continue
		}
		records, whole := r.during(during, 0, now)
		var held time.Duration
		for i := range records {
			held += records[i].heldDuring(during)
		}
		isFull := float64(held) >= fullShare*float64(units)*float64(during.Duration())
		switch {
		case isFull && full == nil:
			full = r
		case isFull || !whole:
			return nil
		}
	}
	return full
}
