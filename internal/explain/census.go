package explain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// lockOf returns the lock that samples saw a cause wait for longest, or a zero one.
func (b *builder) lockOf(c *cause) (lock evidence.Lock) {
	if c.kind == stack.CPUWait {
		for _, census := range b.Censuses {
			if i := slices.IndexFunc(census.Queues, func(q evidence.Queue) bool { return q.Lock.Kind == evidence.CPUs }); i >= 0 {
				return census.Queues[i].Lock
			}
		}
		return lock
	}
	totals := map[evidence.Lock]time.Duration{}
	for _, s := range b.samples {
		for _, g := range s.Goroutines {
			if g.Awaits.Kind != 0 && b.keyOf(intervalOf(&g, s.Range)) == c.key {
				if totals[g.Awaits] += s.Duration(); totals[g.Awaits] > totals[lock] {
					lock = g.Awaits
				}
			}
		}
	}
	return lock
}

// sighting is what the censuses saw of one holder.
type sighting struct {
	holder
	doing         map[readingKey]int
	most          int
	units, nearby int // summed over the censuses that count, and over all
	waiting       int
}

// holdersByCensus returns those that censuses saw with the lock during the wait.
// Without any, those from just before it stand in, as probable.
func (b *builder) holdersByCensus(c *cause) (found holders) {
	lock := b.lockOf(c)
	var near, during []*evidence.Census
	for _, census := range b.Censuses {
		if q := census.Queue(lock); q != nil && census.At < b.during.To {
			// A wait for a CPU comes in slices, and its cause is there between them too.
			if near = append(near, census); c.covers(census.At) || lock.Kind == evidence.CPUs && census.At >= b.Start {
				during = append(during, census)
			}
		}
	}
	borrowed := len(during) == 0
	if borrowed && len(c.parts) > 0 { // whoever got the lock after the wait did not cause it
		near = slices.DeleteFunc(near, func(census *evidence.Census) bool { return census.At >= c.parts[len(c.parts)-1].To })
	}
	if len(near) == 0 || borrowed && lock.Kind == evidence.CPUs {
		return found
	}
	if borrowed {
		during = near[len(near)-1:]
	}

	byName := map[string]*sighting{}
	capacity, nearCapacity, waiting, overfull := 0, 0, 0, 0
	for _, census := range near {
		q := census.Queue(lock)
		occupants, units, tooMany := b.holding(q)
		size, counts := max(q.Lock.Units, units, 1), slices.Contains(during, census)
		if lock.Kind == evidence.CPUs && units < q.Lock.Units {
			size *= 2 // they were not all taken, by goroutines at least, so no share can be half
		}
		if nearCapacity += size; counts {
			capacity += size
			if tooMany {
				overfull++
			}
		}
		for _, s := range byName {
			if counts {
				s.Units = 0
			}
		}
		for _, o := range occupants {
			name := cmp.Or(o.Request, b.read(o.Stack, o.State).lane)
			if byName[name] == nil {
				byName[name] = &sighting{doing: map[readingKey]int{}}
			}
			if byName[name].nearby += o.Units; counts {
				byName[name].add(&o, census.At)
			}
		}
	}
	for _, census := range near {
		for name, n := range census.Queue(lock).Waiters {
			if waiting += n; byName[name] != nil {
				byName[name].waiting += n
			}
		}
	}

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if s := byName[name]; s.units > 0 {
			s.share = float64(s.units) / float64(capacity)
			s.DoingFor = scaled(c.total, s.share*float64(s.most)/float64(s.units))
			// Code that seems to be between Lock and Unlock is only deduced to hold it.
			s.Probable = s.Probable || borrowed || lock.Kind <= evidence.ChannelLock
			s.outweighs = outweighs(s, nearCapacity, waiting) && (lock.Units > 0 || lock.Kind <= evidence.ChannelLock) && !borrowed
			found.list = append(found.list, &s.holder)
		}
	}
	found.units, found.unsure = lock.Units, 2*overfull > len(during) && len(found.list) > 1
	if n := len(during); n > 1 && isStuck(during[n-2], lock) && isStuck(during[n-1], lock) {
		found.deadlock = b.describeCycle(during[n-1], lock)
	}
	return found
}

// holding returns the occupants that count as holders, and their units. A writer in
// the queue does not, nor a mere lookalike beside a sure holder if not all fit.
// tooMany reports that there are only lookalikes, and more than fit.
func (b *builder) holding(q *evidence.Queue) (occupants []evidence.Occupant, units int, tooMany bool) {
	occupants = slices.DeleteFunc(slices.Clone(q.Holders), func(o evidence.Occupant) bool {
		return o.Queued || q.Lock.Kind == evidence.CPUs && o.RequestID == b.Facts.ID
	})
	sure := 0
	for _, o := range occupants {
		if units += o.Units; o.Sure {
			sure += o.Units
		}
	}
	if tooMany = room(q.Lock) > 0 && units > room(q.Lock); tooMany && sure > 0 {
		return preferring(occupants, func(o evidence.Occupant) bool { return o.Sure }), sure, false
	}
	return occupants, units, tooMany
}

// room returns how many units fill a lock, or 0 if that is unknown. Of a mutex, one reader is enough.
func room(lock evidence.Lock) int {
	if lock.Kind == evidence.MutexLock {
		return 1
	}
	return lock.Units
}

// add counts an occupant. The one that has held longest stands for all.
func (s *sighting) add(o *evidence.Occupant, at time.Duration) {
	held := at - o.Since
	if o.Ended != 0 {
		held = max(held, at-o.Ended)
	}
	s.many = s.many || s.units > 0 && (o.Goroutine != s.Goroutine || o.RequestID != s.RequestID)
	if held >= s.For {
		s.For, s.Goroutine, s.RequestID, s.RequestName, s.Taken, s.Ended = held, o.Goroutine, o.RequestID, o.Request, o.Taken, 0
		if o.Ended != 0 {
			s.Ended = max(at-o.Ended, 1)
		}
	}
	s.units, s.Units, s.Probable = s.units+o.Units, s.Units+o.Units, s.Probable || !o.Sure
	if key := (readingKey{stack.KeyOf(o.Stack), o.State}); o.Stack != nil {
		if s.doing[key] += o.Units; s.doing[key] > s.most {
			s.most, s.Doing, s.state = s.doing[key], o.Stack, o.State
		}
	}
}

// outweighs reports whether a holder's turns are longer than the others'. Were
// they equal, its share of the holders would be its share of the waiters, but for
// chance, which Hoeffding's bound keeps under half a percent.
func outweighs(s *sighting, capacity, waiters int) bool {
	const bound = 5.3 // -ln(0.005)
	share := float64(s.nearby) / float64(capacity)
	excess := share - float64(s.waiting)/float64(max(waiters, 1))
	return share >= 0.8 && excess > 0 && (2*float64(capacity)*excess*excess >= bound || s.waiting == 0 && s.Goroutine == 0)
}

// isStuck reports whether a lock can never come free: its holders wait for locks of which the same is true.
func isStuck(c *evidence.Census, lock evidence.Lock) bool {
	stuck := map[evidence.Lock]bool{}
	for _, q := range c.Queues {
		stuck[q.Lock] = true
	}
	for changed := true; changed; {
		changed = false
		for _, q := range c.Queues {
			waiting := 0
			for _, o := range q.Holders {
				if !o.Queued && stuck[o.Awaits.Itself()] && (o.Sure || o.Awaits.Itself() != q.Lock || q.Lock.Kind != evidence.MutexLock || o.Awaits.Read) {
					waiting += o.Units
				}
			}
			if free := room(q.Lock) <= 0 || waiting < room(q.Lock); free && stuck[q.Lock] {
				stuck[q.Lock], changed = false, true
			}
		}
	}
	return stuck[lock.Itself()]
}

// describeCycle follows a stuck lock from holder to holder, until it comes round.
func (b *builder) describeCycle(c *evidence.Census, lock evidence.Lock) (text string) {
	for seen := map[evidence.Lock]bool{}; !seen[lock.Itself()]; {
		q := c.Queue(lock)
		seen[q.Lock] = true
		o := q.Holders[slices.IndexFunc(q.Holders, func(o evidence.Occupant) bool { return !o.Queued && isStuck(c, o.Awaits) })]
		text += ", held by " + b.who(&o) + ", which"
		if site := b.read(o.Taken, report.Running).site; site != nil {
			text += " took it at " + place(site) + " and"
		}
		text += " is " + b.activity(o.Stack, o.State)
		if i := slices.IndexFunc(q.Holders, func(o evidence.Occupant) bool { return o.Queued }); i >= 0 && o.Awaits.Itself() == q.Lock && o.Awaits.Read {
			return text + ", to read again, behind the writer " + b.who(&q.Holders[i])
		}
		lock = o.Awaits
	}
	return text
}

func (b *builder) who(o *evidence.Occupant) string {
	return cmp.Or(b.name(&holder{Blame: report.Blame{RequestName: o.Request, Taken: o.Taken, Doing: o.Stack}}), "a goroutine")
}

// hasHolders reports whether a census saw another request, or a job, hold a lock.
func (b *builder) hasHolders(lock evidence.Lock) bool {
	return lock.Kind != 0 && slices.ContainsFunc(b.Censuses, func(c *evidence.Census) bool {
		q := c.Queue(lock)
		return q != nil && slices.ContainsFunc(q.Holders, func(o evidence.Occupant) bool { return o.RequestID != b.Facts.ID })
	})
}
