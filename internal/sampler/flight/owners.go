package flight

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
)

const (
	claimSize = 160 // bytes, with the id and the map's share
	inboxSize = 4096
)

// owners knows which request each goroutine worked for, and when.
type owners struct {
	inbox   chan *Subject
	limit   int
	dropped *atomic.Int64

	mu          sync.Mutex
	byGoroutine map[uint64][]claim
	claims      int
	shortest    time.Duration // of claims worth keeping; it grows when they are too many
}

type claim struct {
	history.Range
	id, name string
}

func newOwners(limit int, dropped *atomic.Int64) *owners {
	return &owners{inbox: make(chan *Subject, inboxSize), limit: max(1, limit), dropped: dropped}
}

// post takes a finished request from the request path.
func (o *owners) post(s *Subject) {
	select {
	case o.inbox <- s:
	default:
		o.dropped.Add(1)
	}
}

// collect files what was posted.
func (o *owners) collect() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for range len(o.inbox) {
		s := <-o.inbox
		o.file(s, s.End)
	}
}

// update files the running requests, and forgets what ended before oldest.
func (o *owners) update(running []Subject, oldest clock.Time) {
	o.mu.Lock()
	now := clock.Now()
	for i := range running {
		o.file(&running[i], now)
	}
	o.forget(func(c claim) bool { return c.To < oldest })
	if o.claims < o.limit/4 {
		o.shortest /= 2
	}
	o.mu.Unlock()
	o.collect() // after the running, so that a request's true end has the last word
}

func (o *owners) file(s *Subject, end clock.Time) {
	o.add(s.Goroutine, claim{history.Range{From: s.Start, To: end}, s.ID, s.Name})
	for _, stint := range s.Attached {
		o.add(stint.Goroutine, claim{history.Range{From: stint.From, To: min(stint.To, end)}, s.ID, s.Name})
	}
}

func (o *owners) add(goroutine uint64, c claim) {
	claims := o.byGoroutine[goroutine]
	const recent = 8 // where a request that was filed while it ran would be
	for i := len(claims) - 1; i >= max(0, len(claims)-recent); i-- {
		if claims[i].From == c.From && claims[i].id == c.id {
			claims[i] = c
			return
		}
	}
	// The shorter a request, the less it can have held anyone up.
	for o.claims >= o.limit && c.Duration() >= o.shortest {
		o.shortest = max(2*o.shortest, time.Millisecond)
		o.dropped.Add(int64(o.forget(func(c claim) bool { return c.Duration() < o.shortest })))
	}
	if c.Duration() < o.shortest {
		o.dropped.Add(1)
		return
	}
	if o.byGoroutine == nil {
		o.byGoroutine = map[uint64][]claim{}
	}
	o.byGoroutine[goroutine] = append(o.byGoroutine[goroutine], c)
	o.claims++
}

func (o *owners) forget(unwanted func(claim) bool) (forgotten int) {
	for goroutine, claims := range o.byGoroutine {
		kept := slices.DeleteFunc(claims, unwanted)
		forgotten += len(claims) - len(kept)
		if len(kept) == 0 {
			delete(o.byGoroutine, goroutine)
		} else {
			o.byGoroutine[goroutine] = kept
		}
	}
	o.claims -= forgotten
	return forgotten
}

// find returns the request that a goroutine worked for during most of r.
func (o *owners) find(goroutine uint64, r history.Range) (id, name string) {
	o.collect()
	o.mu.Lock()
	defer o.mu.Unlock()
	// Where requests nest, the one that began last is the one at work.
	latest := clock.Time(-1)
	for _, c := range o.byGoroutine[goroutine] {
		if 2*c.Intersect(r).Duration() > r.Duration() && c.From > latest {
			id, name, latest = c.id, c.name, c.From
		}
	}
	return id, name
}

func (o *owners) size() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return int64(o.claims) * claimSize
}

func (o *owners) reset() {
	o.collect()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byGoroutine, o.claims, o.shortest = nil, 0, 0
}
