package tick

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// The least and the most sights that one bag has room for.
const (
	minBagRoom = 16
	maxBagRoom = 4096
)

// goroutine is a part of a snapshot that bears a request's mark.
type goroutine struct {
	snapshot.Goroutine
	role   report.Role // Handler until the handler has been picked
	phase  string
	native nativehook.Sample
}

// haul is what one snapshot has of one request.
type haul struct {
	request    *request.Request
	goroutines []goroutine
	threads    []nativehook.ThreadSample
	kept, left int
}

// credit takes a snapshot and adds it to the bag of each running request.
func (l *Loop) credit(reach, weight time.Duration) error {
	hauls, at, err := l.takeSnapshot()
	if err != nil {
		return err
	}
	if l.Native != nil {
		l.sampleNative(hauls)
	}
	shareWithOuter(hauls)

	room := l.bagRoom(len(hauls))
	var samples []baselineSample
	for i := range hauls {
		h := &hauls[i]
		sights := h.sights()
		if len(sights) == 0 && (h.request.Ended() || at-h.request.Start() < time.Millisecond) {
			continue // it had not yet put its mark on, or had taken it off
		}
		h.request.AddTick(request.Tick{At: at, Reach: reach, Sights: sights, Left: h.left}, room)
		l.droppedGoroutines.Add(int64(h.left))
		if weight > 0 {
			samples = append(samples, baselineSample{request: h.request, sights: sights})
		}
	}
	if weight > 0 {
		l.keepBaseline(samples, weight)
	}
	return nil
}

func (l *Loop) bagRoom(bags int) int { return min(max(l.MaxSights/bags, minBagRoom), maxBagRoom) }

// mostOverdue returns as many running requests as one tick has memory for.
func (l *Loop) mostOverdue() []*request.Request {
	if len(l.running) <= l.MaxRequests {
		return l.running
	}
	slices.SortFunc(l.running, func(a, b *request.Request) int { return cmp.Compare(a.Start()+a.Threshold(), b.Start()+b.Threshold()) })
	l.droppedRequests.Add(int64(len(l.running) - l.MaxRequests))
	return l.running[:l.MaxRequests]
}

func (l *Loop) takeSnapshot() ([]haul, clock.Time, error) {
	type owner struct {
		request.Claim
		*haul
	}
	requests := l.mostOverdue()
	hauls := make([]haul, len(requests))
	owners := make(map[label.Token]owner, len(requests))
	var claims []request.Claim
	for i, r := range requests {
		hauls[i].request = r
		claims = r.Claims(claims[:0])
		for _, c := range claims {
			owners[c.Token] = owner{c, &hauls[i]}
		}
	}
	at := clock.Now()
	err := snapshot.Take(l.Marker, func(g snapshot.Goroutine) {
		if g.Token == 0 {
			return
		}
		if o, ok := owners[g.Token]; ok && !isConnectionLoop(g.PCs) {
			o.add(goroutine{Goroutine: g, role: o.Role, phase: o.Phase}, l.MaxGoroutines)
		}
	})
	return hauls, at, err
}

func (h *haul) add(g goroutine, limit int) {
	if room := limit - h.kept; g.Count > room {
		// The handler is never left out. Cut stacks may be it, so they get some more room.
		if rank := h.handlerRank(&g); rank > rankCut || rank == rankCut && room > -limit {
			room = g.Count
		}
		room = max(room, 0)
		h.left += g.Count - room
		if g.Count = room; room == 0 {
			return
		}
	}
	h.kept += g.Count
	h.goroutines = append(h.goroutines, g)
}

func isConnectionLoop(pcs []uintptr) bool {
	return len(pcs) > 1 && stack.IsConnectionLoop(stack.Frame(pcs[len(pcs)-2]).Func)
}

const rankCut = 1

// handlerRank says how surely g is the handler: the more marker frames the
// surer, and with none, a stack whose root was cut off may be.
func (h *haul) handlerRank(g *goroutine) int {
	if g.role != report.Handler {
		return 0
	}
	rank, marker := 0, request.HandlePC()
	for _, pc := range g.PCs {
		if pc == marker {
			rank += 2
		}
	}
	outermost := g.PCs[max(len(g.PCs)-5, 0):]
	// gRPC decodes and encodes messages outside every hook that has a frame.
	if h.request.Kind() == request.GRPC && slices.ContainsFunc(outermost, func(pc uintptr) bool {
		return stack.Frame(pc).Func == "google.golang.org/grpc.(*Server).handleStream"
	}) {
		rank += 2
	}
	if rank == 0 && stack.Frame(outermost[len(outermost)-1]).Func != "runtime.goexit" {
		return rankCut
	}
	return rank
}

// pickHandler leaves at most one goroutine with the handler's role. Where two
// might be it, neither is: unobserved time is better than a wrong frame.
func (h *haul) pickHandler() {
	best, bestRank, tied := -1, 0, false
	for i := range h.goroutines {
		g := &h.goroutines[i]
		if rank := h.handlerRank(g); rank > bestRank {
			best, bestRank, tied = i, rank, g.Count > 1
		} else if rank == bestRank {
			tied = true
		}
		if g.role == report.Handler {
			g.role = report.Child
		}
	}
	if best >= 0 && !tied {
		h.goroutines[best].role = report.Handler
	}
}

// sights returns the haul in a fixed order, with alike goroutines as one.
func (h *haul) sights() []request.Sight {
	h.pickHandler()
	slices.SortStableFunc(h.goroutines, func(a, b goroutine) int {
		if a.role != b.role {
			return cmp.Compare(b.role, a.role) // "handler" first
		}
		return cmp.Or(cmp.Compare(a.phase, b.phase), slices.Compare(a.PCs, b.PCs))
	})
	var sights []request.Sight
	for i, g := range h.goroutines {
		if i > 0 {
			if p := &h.goroutines[i-1]; p.role == g.role && p.phase == g.phase && p.native == g.native && slices.Equal(p.PCs, g.PCs) {
				sights[len(sights)-1].Count += g.Count
				continue
			}
		}
		sights = append(sights, request.Sight{PCs: request.MakePCs(g.PCs), Native: g.native, Role: g.role, Phase: g.phase, Count: g.Count})
	}
	for _, t := range h.threads {
		if t.State != "" {
			sights = append(sights, request.Sight{Native: t.Sample, Thread: t.Thread, Role: report.Thread, Count: 1})
		}
	}
	return sights
}

// shareWithOuter also credits a job's goroutines to the requests that it runs inside of.
func shareWithOuter(hauls []haul) {
	var byRequest map[*request.Request]*haul
	var own []int
	for i := range hauls {
		outer, same := hauls[i].request.Outer()
		if outer != nil && byRequest == nil {
			byRequest = make(map[*request.Request]*haul, len(hauls))
			for j := range hauls {
				byRequest[hauls[j].request], own = &hauls[j], append(own, len(hauls[j].goroutines))
			}
		}
		for h := byRequest[outer]; h != nil; h = byRequest[outer] {
			for _, g := range hauls[i].goroutines[:own[i]] {
				if g.role == report.Handler && !same {
					g.role = report.Child
				}
				h.goroutines = append(h.goroutines, g)
			}
			var sameAgain bool
			outer, sameAgain = outer.Outer()
			same = same && sameAgain
		}
	}
}
