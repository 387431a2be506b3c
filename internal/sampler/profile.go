package sampler

import (
	"slices"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// profile finds the subjects' goroutines in a profile of the whole process, which it returns.
func (t *Requests) profile(subjects []subject, claims map[label.Token]claim) (all []snapshot.Goroutine, err error) {
	byRequest, at := make(map[*request.Request]*subject, len(subjects)), clock.Now()
	for i := range subjects {
		subjects[i].at, byRequest[subjects[i].request] = at, &subjects[i]
	}
	t.misses = 0
	t.stops.Add(2)
	err = snapshot.Profile(t.Marker, func(g snapshot.Goroutine) {
		all = append(all, g)
		c := claims[g.Token]
		for owner := range c.owners {
			if s := byRequest[owner]; s != nil {
				found := t.describe(&g)
				if found.Role, found.Phase = c.Role, c.Phase; c.Role == report.Handler {
					if found.Role = report.Child; c.request.Goroutine() == owner.Goroutine() {
						found.rank = handlerRank(owner, g.PCs, found.Stack)
					}
				}
				s.add(found, t.MaxGoroutines)
			}
		}
	})
	for i := range subjects {
		subjects[i].pickHandler()
	}
	return all, err
}

const rankCut = 1

// handlerRank says how surely a goroutine is the handler, since a profile has no
// ids: the more marker frames the surer, and with none, a stack whose root was
// cut off may be.
func handlerRank(r *request.Request, pcs []uintptr, named report.Stack) (rank int) {
	for _, pc := range pcs {
		if pc == request.HandlePC() {
			rank += 2
		}
	}
	// gRPC decodes and encodes messages outside every hook that has a frame.
	if stack.Calls(named[:min(len(named), 4)], "google.golang.org/grpc.(*Server).handleStream") || r.HasEntry(pcs) {
		rank += 2
	}
	if rank == 0 && stack.IsCut(named) {
		return rankCut
	}
	return rank
}

// pickHandler gives the handler's role to the goroutine with the highest rank.
// Where two might be it, neither is: unobserved time is better than a wrong frame.
func (s *subject) pickHandler() {
	var best *goroutine
	for i := range s.found {
		if g := &s.found[i]; best == nil || g.rank > best.rank {
			best = g
		}
	}
	if best == nil || best.rank == 0 || best.Count > 1 {
		return
	}
	rank := best.rank
	if best.rank = 0; !slices.ContainsFunc(s.found, func(g goroutine) bool { return g.rank == rank }) {
		best.Role = report.Handler
	}
}
