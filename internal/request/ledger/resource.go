// Package ledger records who holds a pool, semaphore or lock, and who waits for it.
//
// Each Resource keeps its open holds and a bounded history of past ones. Each
// request keeps its own waits. The two are put together only for a slow request.
package ledger

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/label/callers"
	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
)

const (
	shards  = 8
	maxOpen = 1024 // holds in a shard
	maxName = 200  // bytes
	// A shorter hold is not worth noting what its request did meanwhile.
	notableHold = 5 * time.Millisecond
)

// Dropped counts the holds, in the whole process, that a cap kept off the record
// or pushed out of it early.
var Dropped atomic.Int64

// Resource is one pool, semaphore or lock. Its methods are safe for concurrent use.
type Resource struct {
	name, noun string
	units      int
	pool       Pool // nil unless its waits are known from samples only
	// handedOn is set once a unit is released by another goroutine than took it. A
	// taker that waits then need not be what keeps its unit held.
	handedOn atomic.Bool
	shards   [shards]atomic.Pointer[shard] // by goroutine, made on first use
}

type shard struct {
	mu     sync.Mutex
	serial uint64
	open   []openHold
	free   []int      // indexes in open
	missed clock.Time // when a hold last found no room
	past   history
}

type openHold struct {
	serial    uint64 // 0 if the slot is free
	user      *User  // nil outside a request
	place     *callers.Place
	goroutine uint64
	from      clock.Time
}

// New returns a resource. noun is what a verdict calls one unit, such as "a
// connection", and may be empty. units is 0 if unknown.
func New(name, noun string, units int) *Resource {
	return &Resource{name: safe.Clip(name, maxName), noun: noun, units: max(0, units)}
}

// Hold is one unit that is held. The zero value is none.
type Hold struct {
	resource *Resource
	shard    *shard
	slot     int
	serial   uint64
}

// Hold records that u, or the calling goroutine if u is nil, holds a unit from now on.
func (r *Resource) Hold(u *User) Hold {
	h := openHold{from: clock.Now(), user: u, place: callers.Here(), goroutine: label.GoroutineID()}
	defer calls.Cost.Since(h.from)
	if r.pool != nil && u != nil {
		u.leavePoolWait(h.goroutine)
	}
	at := &r.shards[h.goroutine%shards]
	if at.Load() == nil {
		at.CompareAndSwap(nil, new(shard))
	}
	s := at.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := len(s.open)
	switch last := len(s.free) - 1; {
	case last >= 0:
		slot, s.free = s.free[last], s.free[:last]
	case slot < maxOpen:
		s.open = append(s.open, openHold{})
	default:
		s.missed = h.from
		Dropped.Add(1)
		return Hold{}
	}
	s.serial++
	h.serial = s.serial
	s.open[slot] = h
	return Hold{r, s, slot, h.serial}
}

// Release ends the hold. Only the first call counts, on any goroutine and on any copy.
func (h Hold) Release() { h.release(0) }

// ReleaseUnwanted is Release for a unit that nobody waits for. A brief hold then
// kept nobody waiting for long, and is left out of the history.
func (h Hold) ReleaseUnwanted() { h.release(notableHold) }

func (h Hold) release(keepFrom time.Duration) {
	s, now := h.shard, clock.Now()
	if s == nil {
		return
	}
	defer calls.Cost.Since(now)
	s.mu.Lock()
	open := s.open[h.slot]
	done := open.serial != h.serial || now-open.from < keepFrom && h.vacate()
	if s.mu.Unlock(); done {
		return
	}
	// Outside the shard's lock, since this takes the request's.
	past := open.until(now)
	if past.held >= notableHold && open.user != nil {
		past.doing = open.user.doing(past.Range, open.goroutine)
	}
	if r := h.resource; r.pool == nil && !r.handedOn.Load() && label.GoroutineID() != open.goroutine {
		r.handedOn.Store(true)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.vacate() {
		s.past.add(&past)
	}
}

// vacate frees the hold's slot, and reports whether it was open. The caller holds the shard's lock.
func (h Hold) vacate() bool {
	s := h.shard
	if s.open[h.slot].serial != h.serial {
		return false
	}
	s.open[h.slot], s.free = openHold{}, append(s.free, h.slot)
	return true
}

// Holder describes an open hold as it is now, for a wait that was found
// elsewhere. Held is left 0.
func (h Hold) Holder() (holder evidence.Holder, ok bool) {
	if h.shard == nil {
		return holder, false
	}
	h.shard.mu.Lock()
	open := h.shard.open[h.slot]
	if h.shard.mu.Unlock(); open.serial != h.serial {
		return holder, false
	}
	now := clock.Now()
	rec := open.at(now, now-1)
	holder = rec.holder()
	holder.Units = 1
	return holder, true
}

// record is a hold, or several like ones at about the same time. It refers to no request.
type record struct {
	evidence.Range
	place *callers.Place
	held  time.Duration // in sum

	// Of the longest hold:
	Identity
	longest   time.Duration
	goroutine uint64
	doing     *activity // nil if unknown
}

// activity is what a holder's request was doing.
type activity struct {
	call *calls.Brief
	wait wait // by the goroutine that took the unit; zero if none
}

func (h *openHold) until(to clock.Time) record {
	rec := record{Range: evidence.Range{From: h.from, To: to}, place: h.place, held: to - h.from, longest: to - h.from, goroutine: h.goroutine}
	if h.user != nil {
		rec.Identity = h.user.identity()
	}
	return rec
}

// at returns an open hold as it is now, with what its request was doing at a moment.
func (h *openHold) at(now, moment clock.Time) record {
	rec := h.until(now)
	if h.user != nil && moment != 0 {
		moment = max(moment, h.from)
		rec.doing = h.user.doing(evidence.Range{From: moment, To: moment + 1}, h.goroutine)
	}
	return rec
}
