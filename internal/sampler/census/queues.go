package census

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

type parentFinder func(watchers []*snapshot.Goroutine) map[*snapshot.Goroutine]*snapshot.Goroutine

// assemble returns the queues of the wanted locks, and of those that their holders wait for.
func (t *Taker) assemble(wanted Wanted, parties []party, parentOf parentFinder) *evidence.Census {
	c := &evidence.Census{At: clock.Now()}
	seen, next := map[holderKey]*evidence.Occupant{}, slices.Collect(maps.Keys(wanted))
	for range maxChain {
		matches := match(next, parties)
		next = nil
		for lock, found := range matches {
			q := evidence.Queue{Lock: lock, Waiters: wanted[lock]}
			for key, o := range t.occupants(lock, found, parentOf) {
				if seen[key], o.Since = o, c.At; t.before[key] != nil {
					o.Since = t.before[key].Since
				}
				q.Holders = append(q.Holders, *o)
				if _, known := wanted[o.Awaits.Itself()]; !known && o.Awaits.Kind != 0 {
					wanted[o.Awaits.Itself()], next = nil, append(next, o.Awaits.Itself())
				}
			}
			slices.SortFunc(q.Holders, func(a, b evidence.Occupant) int { return cmp.Compare(a.Goroutine, b.Goroutine) })
			if len(q.Holders) > 0 && len(c.Queues) < maxQueues {
				c.Queues = append(c.Queues, q)
			}
		}
	}
	t.before = seen
	t.widen(wanted, c)
	return c
}

type matched struct {
	*party
	hold
	sure bool
}

// match returns the holds that fit each lock, in time near linear in both.
func match(wanted []evidence.Lock, parties []party) map[evidence.Lock][]matched {
	byAddr, matches := map[uint64][]evidence.Lock{}, map[evidence.Lock][]matched{}
	for _, l := range wanted {
		byAddr[l.Addr] = append(byAddr[l.Addr], l)
	}
	cpus, wantsCPU := CPUs(), slices.Contains(wanted, CPUs())
	for i := range parties {
		p := &parties[i]
		if wantsCPU && p.g != nil {
			matches[cpus] = append(matches[cpus], matched{p, hold{Lock: cpus}, true})
		}
		for _, h := range p.held {
			candidates := [][]evidence.Lock{byAddr[h.Addr], byAddr[0]}
			if h.Addr == 0 {
				candidates = [][]evidence.Lock{wanted[:min(len(wanted), maxQueues)]}
			}
			for _, list := range candidates {
				for _, l := range list {
					if fits, sure := h.fits(l); fits {
						matches[l] = append(matches[l], matched{p, h, sure})
					}
				}
			}
		}
	}
	return matches
}

// occupants describes the holders of a lock.
func (t *Taker) occupants(lock evidence.Lock, found []matched, parentOf parentFinder) map[holderKey]*evidence.Occupant {
	var watchers []*snapshot.Goroutine
	found = slices.DeleteFunc(found[:min(len(found), maxHolders)], func(m matched) bool {
		if m.g == nil {
			if g, result := t.reader.Read(m.ref); result == snapshot.Read {
				m.g = g.Clone()
			}
		}
		if m.g != nil && m.watcher {
			watchers = append(watchers, m.g)
		}
		return m.g == nil
	})
	var parents map[*snapshot.Goroutine]*snapshot.Goroutine
	if watchers != nil {
		parents = parentOf(watchers)
	}

	// One connection may show in a driver, a transaction and rows, so only the most of one sort count.
	type use struct {
		holderKey
		root string
	}
	all, uses := map[holderKey]*evidence.Occupant{}, map[use]int{}
	for _, m := range found {
		g, token := m.g, cmp.Or(m.g.Token, t.Marker.TokenAt(m.g.Labels))
		key, sort := holderKey{lock: lock, goroutine: g.ID, token: token}, ""
		if m.watcher {
			key.goroutine, sort, g = g.Parent, t.Stacks.Name(g.PCs).Stack[0].Func, parents[g]
		}
		o := t.describe(g, m.at)
		if lock.Kind == evidence.CPUs {
			if before := t.before[key]; o.Stack == nil && before != nil {
				o.Stack = before.Stack // it is still computing
			}
			if o.State != report.Running || len(o.Stack) > 0 && (stack.ServesProcess(o.Stack[0].Func) || stack.IsProfiler(o.Stack)) {
				continue
			}
		}
		// What a request leaves running when it ends is a job, but a transaction that it leaves open is its own.
		if owner := t.Owner(token); owner.Ended == 0 || m.watcher {
			o.Request, o.RequestID, o.Ended = owner.Name, owner.ID, owner.Ended
		}
		if o.Request == "" && o.Stack == nil && lock.Kind == evidence.CPUs {
			continue
		}
		if key.goroutine == 0 && token == 0 {
			key.taken = stack.KeyOf(o.Stack)
		}
		if all[key] == nil {
			all[key] = &o
		}
		uses[use{key, sort}] += m.g.Count
		kept := all[key]
		kept.Goroutine, kept.Units, kept.Sure, kept.Queued = key.goroutine, max(kept.Units, uses[use{key, sort}]), kept.Sure || m.sure, m.queued
	}
	return all
}

// describe says what a holder is doing, and where it took a lock, if at tells. g may be nil.
func (t *Taker) describe(g *snapshot.Goroutine, at uintptr) (o evidence.Occupant) {
	if g == nil {
		return o
	}
	if o.State = report.Running; len(g.PCs) == 0 {
		return o
	}
	named := t.Stacks.Name(g.PCs)
	if o.Stack, o.State = named.Stack, named.State; o.State == report.Blocked && !g.Runnable {
		o.Awaits = t.Awaited(g)
	}
	if at != 0 {
		o.Taken = t.Stacks.Name(g.PCsFrom(at)).Stack
	}
	return o
}
