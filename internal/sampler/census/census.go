// Package census looks through all goroutines for those that hold what requests
// are waiting for. It needs no hand-over and no help from the application, so it
// works for waits that time out or hang, and one census serves any number of them.
package census

import (
	"runtime"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/code/locks"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
)

// Limits for one census.
const (
	maxReads   = 20_000 // further goroutines are left for the next one
	maxQueues  = 64
	maxHolders = 256 // of one lock
	maxChain   = 4   // locks that are followed, from a holder to the one that it waits for

	// Most goroutines of a large process are parked at a few places. Once so many of
	// one shape have held nothing, the rest of them are left for the next census too.
	maxAlike = 128
)

// Owner is the request that a goroutine works for. Its zero value is none.
type Owner struct {
	Name, ID string
	Ended    clock.Time // 0 while it runs
}

// Wanted is the locks that requests at risk are waiting for, with those requests by name.
type Wanted map[evidence.Lock]map[string]int

// Add counts a waiter.
func (w Wanted) Add(l evidence.Lock, name string, n int) {
	if w[l.Itself()] == nil {
		w[l.Itself()] = map[string]int{}
	}
	w[l.Itself()][name] += n
}

// CPUs is the lock that goroutines wait for when they are runnable.
func CPUs() evidence.Lock { return evidence.Lock{Kind: evidence.CPUs, Units: runtime.GOMAXPROCS(0)} }

// Taker takes censuses. It is not safe for concurrent use.
type Taker struct {
	Marker *label.Marker
	Stacks *stack.Table
	App    stack.App
	// Owner is asked for the request of each holder.
	Owner func(label.Token) Owner

	reader snapshot.Reader
	known  []known                          // by the goroutine's place in the runtime's list
	before map[holderKey]*evidence.Occupant // at the last census

	code           map[uintptr]code
	watched        map[string]bool // packages
	stale          bool            // known lacks the locks of a package
	misses         int
	learned        bool
	learning       time.Duration // in this census
	frames, chosen []locks.Frame
}

// known is a goroutine as it was last seen, which stands until it runs. So most
// goroutines of a large process need not be read again.
type known struct {
	stamp uint64
	shape snapshot.Shape
	read  bool // and held is all that it holds
	held  []hold
}

// party is a goroutine that holds something, or wants a CPU.
type party struct {
	ref  label.Ref
	held []hold
	g    *snapshot.Goroutine // nil until it is needed
}

type holderKey struct {
	lock      evidence.Lock
	goroutine uint64
	token     label.Token
	taken     stack.Key
}

// Forget frees what is kept from one census to the next.
func (t *Taker) Forget() { t.known, t.before = nil, nil }

// Read takes a census by reading goroutines one by one. stop, unless it is nil,
// stops the world, for the stacks of those that are running.
func (t *Taker) Read(wanted Wanted, stop func()) *evidence.Census {
	var parties []party
	var running []int
	if t.learning = 0; t.stale {
		t.known, t.stale = nil, false
	}
	_, wantsCPU := wanted[CPUs()]
	self, reads, empty := label.GoroutineID(), 0, map[snapshot.Shape]int{}
	snapshot.Each(func(i int, ref label.Ref, stamp uint64) {
		for i >= len(t.known) {
			t.known = append(t.known, known{})
		}
		k, p := &t.known[i], party{ref: ref}
		if stamp == 0 || stamp != k.stamp {
			*k = known{stamp: stamp, shape: snapshot.ShapeOf(ref)}
		}
		if !k.read && (stamp == 0 || empty[k.shape] < maxAlike) {
			if reads++; reads > maxReads || ref.ID == self {
				return
			}
			g, result := t.reader.Read(ref)
			held, complete := t.held(&g)
			if k.held, k.read = held, complete && result == snapshot.Read; k.read && stamp != 0 && len(held) == 0 {
				empty[k.shape]++
			}
			if result == snapshot.Running { // perhaps only since it was stamped
				running, p.g = append(running, len(parties)), g.Clone()
			} else if stamp == 0 && (len(held) > 0 || wantsCPU && g.Runnable) {
				p.g = g.Clone()
			}
		}
		if p.held = k.held; len(p.held) > 0 || p.g != nil {
			parties = append(parties, p)
		}
	})
	if stop != nil && len(running) > 0 && (wantsCPU || lacksHolder(wanted, parties)) {
		stop()
		for _, i := range running { // first all of them, before their threads wake
			if g, result := t.reader.Read(parties[i].ref); result == snapshot.Read {
				parties[i].g = g.Clone()
			}
		}
		for _, i := range running {
			parties[i].held, _ = t.held(parties[i].g)
		}
	}
	return t.assemble(wanted, parties, t.parentOf)
}

func lacksHolder(wanted Wanted, parties []party) bool {
	for lock := range wanted {
		// Most waits for a channel are for no holder.
		if lock.Kind != evidence.ChannelLock && !slices.ContainsFunc(parties, func(p party) bool {
			return slices.ContainsFunc(p.held, func(h hold) bool { fits, _ := h.fits(lock); return fits && !h.queued })
		}) {
			return true
		}
	}
	return false
}

// parentOf returns the goroutines that started some watchers, if they still work for the same requests.
func (t *Taker) parentOf(watchers []*snapshot.Goroutine) map[*snapshot.Goroutine]*snapshot.Goroutine {
	byID, parents := map[uint64]*snapshot.Goroutine{}, map[*snapshot.Goroutine]*snapshot.Goroutine{}
	for _, w := range watchers {
		byID[w.Parent] = nil
	}
	snapshot.Each(func(_ int, ref label.Ref, _ uint64) {
		if _, wanted := byID[ref.ID]; wanted {
			if g, result := t.reader.Read(ref); result != snapshot.Gone {
				byID[ref.ID] = g.Clone()
			}
		}
	})
	for _, w := range watchers {
		if parent := byID[w.Parent]; parent != nil && t.Marker.TokenAt(parent.Labels) == t.Marker.TokenAt(w.Labels) {
			parents[w] = parent
		}
	}
	return parents
}

// FromProfile takes a census from a profile of all goroutines, which has neither
// their ids nor the addresses of most locks.
func (t *Taker) FromProfile(wanted Wanted, all []snapshot.Goroutine) *evidence.Census {
	var parties []party
	t.learning = 0
	byToken := map[label.Token]*snapshot.Goroutine{}
	for i := range all {
		g := &all[i]
		held, _ := t.held(g)
		if len(held) > 0 || stack.Frame(g.PCs[0]).Func != "runtime.gopark" {
			parties = append(parties, party{held: held, g: g})
		}
		if g.Token != 0 && !stack.ServesProcess(t.Stacks.Name(g.PCs).Stack[0].Func) {
			byToken[g.Token] = g
		}
	}
	return t.assemble(wanted, parties, func(watchers []*snapshot.Goroutine) map[*snapshot.Goroutine]*snapshot.Goroutine {
		parents := map[*snapshot.Goroutine]*snapshot.Goroutine{}
		for _, w := range watchers {
			parents[w] = byToken[w.Token]
		}
		return parents
	})
}
