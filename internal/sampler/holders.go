package sampler

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/census"
	"github.com/tailprof/tailprof/internal/sampler/pace"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/report"
)

const (
	// A waiter also gets the last few censuses from before its wait, for want of one within it.
	recentCensuses = 6
	recentFor      = 2 * time.Second
	// What makes a census cheap is kept for this long after the last waiter.
	censusMemory = 10 * time.Second
)

// findHolders takes a census if a subject is waiting for a lock or a CPU, and the
// plan allows. profile is all goroutines, if the round was a profile.
func (t *Requests) findHolders(subjects []subject, claims map[label.Token]claim, plan pace.Plan, starved float64, profile []snapshot.Goroutine) {
	wanted, cpus, since := census.Wanted{}, census.CPUs(), max(t.lastRound, t.loop.Now-plan.Reach)
	var waiters []*subject
	for i := range subjects {
		s := &subjects[i]
		for _, g := range s.found {
			lock := g.Awaits
			if g.State == report.Runnable || g.State == report.Running && starved > 0 {
				lock = cpus
			} else if lock.Kind == evidence.SQLPool {
				// A wrapped pool's driver never hears of this wait.
				s.request.SawPoolWait(evidence.Range{From: max(since, s.request.Start()), To: s.at}, s.idOf(&g), lock.Addr)
			}
			if lock.Kind != 0 {
				wanted.Add(lock, s.request.Name(), g.Count)
				waiters = append(waiters, s)
			}
		}
	}
	if t.lastRound = t.loop.Now; len(waiters) == 0 {
		return
	}
	if t.lastWaiter = t.loop.Now; plan.MayCount {
		t.taker.Owner = func(token label.Token) census.Owner { return t.holderOf(claims, token) }
		t.loop.Do(&t.loop.Census, func() {
			var stop func()
			if plan.MayStop {
				stop = t.stopTheWorld
			}
			if plan.Read {
				t.censuses = append(t.censuses, t.taker.Read(wanted, stop))
			} else {
				t.censuses = append(t.censuses, t.taker.FromProfile(wanted, profile))
			}
		})
		t.taker.Owner = nil
		// One that found nobody, perhaps for want of a stop, must not push out one that did.
		t.censuses = slices.DeleteFunc(t.censuses, func(c *evidence.Census) bool { return len(c.Queues) == 0 })
	}
	for len(t.censuses) > recentCensuses || len(t.censuses) > 0 && t.loop.Now-t.censuses[0].At > recentFor {
		t.censuses = slices.Delete(t.censuses, 0, 1)
	}
	for _, s := range slices.Compact(waiters) {
		s.bag.AddCensuses(t.censuses)
	}
}

func (s *subject) idOf(g *goroutine) uint64 {
	if g.Role == report.Handler {
		return s.request.Goroutine()
	}
	return g.ref.ID
}

// holderOf returns the request whose token a holder bears.
func (t *Requests) holderOf(claims map[label.Token]claim, token label.Token) (o census.Owner) {
	if r := claims[token].request; r != nil {
		r.Suspect()
		return census.Owner{Name: r.Name(), ID: r.ID()}
	}
	o.Name, o.Ended = t.Routes.ReadNote(token.Note())
	return o
}
