package ledger

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

const (
	maxWaits = 256 // of one request; past it the shortest gives way
	// A shorter wait found a unit free.
	minWait = 100 * time.Microsecond
)

// Identity is who a request is, in a form that costs no allocation.
type Identity struct {
	Method, Route string // the request's name is both, or Route if Method is empty
	ID            uint64
	Ended         clock.Time // 0 while it runs
}

// Request is a request that is running.
type Request interface{ Identity() Identity }

// User is a request's calls and waits, and all that an open hold keeps of it.
// Its methods are safe for concurrent use.
type User struct {
	Calls calls.Log

	mu      sync.Mutex
	request Request  // nil once it has ended
	final   Identity // from then on
	dropped *atomic.Int64
	*waitList
	sampled  atomic.Bool // some wait is from samples
	finished bool        // by Forget
}

// waitList is reused from one request to the next.
type waitList struct {
	serial uint64
	waits  []wait
	found  []evidence.ResourceWait // see Blocked
}

var (
	noWaits    = new(waitList) // is never written to
	spareWaits = sync.Pool{New: func() any { return new(waitList) }}
)

// ownWaits makes the list one that may be written to. The caller holds mu.
func (u *User) ownWaits() {
	if u.waitList == noWaits {
		u.waitList = spareWaits.Get().(*waitList)
	}
}

type wait struct {
	evidence.Range           // To is Never while it goes on
	resource       *Resource // nil for some pool of database/sql
	goroutine      uint64    // 0 if unknown
	serial         uint64    // 0 once it is known to be over
	sampled        bool      // so To is its last sample
}

// Init readies u. The counters are for calls and waits that a cap cost their detail.
func (u *User) Init(r Request, droppedCalls, droppedWaits *atomic.Int64) {
	u.request, u.dropped, u.waitList = r, droppedWaits, noWaits
	u.Calls.Init(droppedCalls)
}

// Close lets go of the request, which has ended.
func (u *User) Close(id Identity) {
	u.mu.Lock()
	u.request, u.final = nil, id
	u.mu.Unlock()
	u.Calls.Close(id.Ended)
}

// Forget lets go of all but what the request's open holds need. It follows Close.
func (u *User) Forget() {
	u.mu.Lock()
	old := u.waitList
	u.waitList, u.finished = noWaits, true
	u.mu.Unlock()
	if old != noWaits {
		clear(old.waits)
		*old = waitList{waits: old.waits[:0]}
		spareWaits.Put(old)
	}
	u.Calls.Forget()
}

func (u *User) identity() Identity {
	u.mu.Lock()
	r, final := u.request, u.final
	u.mu.Unlock()
	if r == nil {
		return final
	}
	return r.Identity()
}

// Wait is a wait that has begun. The zero value records nothing.
type Wait struct {
	user   *User
	serial uint64
}

// Await records that the calling goroutine of u, which may be nil, waits for a unit from now on.
func (r *Resource) Await(u *User) Wait {
	if u == nil {
		return Wait{}
	}
	w := wait{Range: evidence.Range{From: clock.Now(), To: clock.Never}, resource: r, goroutine: label.GoroutineID()}
	defer calls.Cost.Since(w.From)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.request == nil {
		return Wait{}
	}
	return Wait{u, u.add(w)}
}

// add returns the wait's serial number. The caller holds mu.
func (u *User) add(w wait) uint64 {
	u.ownWaits()
	u.serial++
	w.serial = u.serial
	if len(u.waits) < maxWaits {
		u.waits = append(u.waits, w)
		return w.serial
	}
	u.dropped.Add(1)
	shortest := slices.MinFunc(u.waits, func(a, b wait) int { return cmp.Compare(a.Duration(), b.Duration()) })
	if shortest.To != clock.Never {
		u.waits[slices.Index(u.waits, shortest)] = w
	}
	return w.serial
}

// Done ends the wait, whether it got a unit or gave up. Only the first call counts.
func (w Wait) Done() { w.end(minWait) }

// Discard forgets a wait that turned out not to be one, unless it is Done.
func (w Wait) Discard() { w.end(clock.Never) }

func (w Wait) end(keepFrom time.Duration) {
	u := w.user
	if u == nil {
		return
	}
	now := clock.Now()
	defer calls.Cost.Since(now)
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := len(u.waits) - 1; i >= 0; i-- {
		if open := &u.waits[i]; open.serial == w.serial {
			if open.To, open.serial = now, 0; open.Duration() < keepFrom {
				u.waits = slices.Delete(u.waits, i, i+1)
			}
			return
		}
	}
}

// doing returns what the request did for most of a time, or nil. Of its waits only
// those of one goroutine count: others do not keep that one from going on.
func (u *User) doing(when evidence.Range, goroutine uint64) *activity {
	a := activity{call: u.Calls.During(when)}
	u.mu.Lock()
	for _, w := range u.waits {
		if w.sampled && w.serial != 0 {
			w.To += sampleGap
		}
		if w.goroutine == goroutine && 2*w.Intersect(when).Duration() >= when.Duration() {
			a.wait = w
		}
	}
	u.mu.Unlock()
	if a == (activity{}) {
		return nil
	}
	return &a
}

// Waits returns the request's waits so far, the longest in sum first, with who held
// each resource meanwhile. start is the request's.
func (u *User) Waits(start clock.Time) []evidence.ResourceWait {
	self, now := u.identity(), clock.Now()
	whole := evidence.Range{From: start, To: cmp.Or(self.Ended, now)}
	byResource := map[*Resource][]evidence.Range{}
	var list []evidence.ResourceWait
	u.mu.Lock()
	for _, w := range u.waits {
		if during := w.Intersect(whole); during.Duration() > 0 {
			byResource[w.resource] = append(byResource[w.resource], during)
		}
	}
	for _, w := range u.found {
		w.Waits, w.Holders = slices.Clone(w.Waits), slices.Clone(w.Holders)
		list = append(list, w)
	}
	u.mu.Unlock()

	for _, sampled := range union(byResource[nil]) {
		if r := fullPool(sampled, start, now); r != nil {
			byResource[r] = append(byResource[r], sampled)
		}
	}
	delete(byResource, nil)
	for r, waits := range byResource {
		list = append(list, r.explain(union(waits), self.ID, start, now))
	}
	slices.SortFunc(list, func(a, b evidence.ResourceWait) int { return cmp.Compare(length(b.Waits), length(a.Waits)) })
	return list
}

// MainWait is Waits at next to no cost: only the resource that was awaited for
// most of the request, if there is one, and not its holders.
func (u *User) MainWait(start clock.Time) []evidence.ResourceWait {
	whole := evidence.Range{From: start, To: cmp.Or(u.identity().Ended, clock.Now())}
	totals := map[*Resource]time.Duration{}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, w := range u.waits {
		if totals[w.resource] += w.Intersect(whole).Duration(); w.resource != nil && totals[w.resource] > whole.Duration()/2 {
			return []evidence.ResourceWait{{Resource: w.resource.name, Noun: w.resource.noun}}
		}
	}
	return nil
}

// union sorts ranges, and joins those that touch.
func union(ranges []evidence.Range) []evidence.Range {
	slices.SortFunc(ranges, func(a, b evidence.Range) int { return cmp.Compare(a.From, b.From) })
	joined := ranges[:0]
	for _, r := range ranges {
		if last := len(joined) - 1; last >= 0 && r.From <= joined[last].To {
			joined[last].To = max(joined[last].To, r.To)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

func length(ranges []evidence.Range) (sum time.Duration) {
	for _, r := range ranges {
		sum += r.Duration()
	}
	return sum
}
