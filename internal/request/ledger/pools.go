package ledger

import (
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

// database/sql tells a driver nothing of a wait for a connection. Samples show the
// wait, and on some platforms the pool's address. Without that, the pool may not even
// be a wrapped one, so a wait is laid to one only if that alone was full, and had waiters.

const (
	// sampleGap is how long after its last sample a wait is taken to go on.
	sampleGap = 2 * time.Second
	// A pool is full if this share of its units is held. The rest is for handing over.
	fullShare = 0.8
)

// Pool is a pool of database/sql.
type Pool interface {
	// State returns the limit on its connections, which is 0 if there is none, and whether
	// anyone may have begun to wait since a time. Unless fresh, both are from earlier.
	State(since clock.Time) (units int, waited, fresh bool)
	// Address returns that of the sql.DB.
	Address() uint64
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

// PoolAt reports whether the sql.DB at an address may be a wrapped pool, and returns
// that. For the address 0, which is unknown, it is nil.
func PoolAt(address uint64) (r *Resource, wrapped bool) {
	pools.Lock()
	defer pools.Unlock()
	for _, r := range pools.open {
		if r.pool.Address() == address {
			return r, true
		}
	}
	return nil, address == 0 && len(pools.open) > 0
}

// SawPoolWait records that a goroutine of the request, or 0 if it is not known
// which, waited for a connection of the pool r, or of some pool if that is nil.
func (u *User) SawPoolWait(r *Resource, during evidence.Range, goroutine uint64) {
	u.sampled.Store(true)
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range u.waits {
		if w := &u.waits[i]; w.sampled && w.resource == r && w.goroutine == goroutine && w.From <= during.To &&
			(during.From <= w.To || w.serial != 0 && during.From <= w.To+sampleGap) {
			w.From, w.To = min(w.From, during.From), max(w.To, during.To)
			return
		}
	}
	if !u.finished {
		u.add(wait{Range: during, resource: r, goroutine: goroutine, sampled: true})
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
		if w := &u.waits[i]; w.sampled && w.goroutine == goroutine {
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
		units, waited, fresh := r.pool.State(since)
		if !fresh {
			return nil
		}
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
