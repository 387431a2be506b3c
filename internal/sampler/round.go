package sampler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/pace"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const (
	// The least and the most goroutines that one bag has room for.
	minBagRoom = 16
	maxBagRoom = 4096

	// Stacks are named anew each time that the table is full, and bags keep the old ones.
	maxTableBytes = 6 << 20
	// Code that is caught running always has new stacks, so a busy service would creep
	// up to that cap. A table that is no longer small lasts only so long.
	smallTableBytes = 1 << 20
	tableLife       = time.Minute
)

// subject is a request in one round of sampling, and what is found of it.
type subject struct {
	request *request.Request
	bag     *request.Bag
	at      clock.Time
	found   []goroutine
	kept    int // goroutines besides the handler
	left    int
}

type goroutine struct {
	evidence.Goroutine
	ref    label.Ref
	rank   int              // see handlerRank
	call   *nativehook.Call // if it is in C, and native stacks are on
	native nativehook.Stack
}

// claim is what the goroutines that bear a token are to a request.
type claim struct {
	request.Claim
	request *request.Request
}

// claims returns what each token of the running requests stands for.
func (t *Requests) claims() map[label.Token]claim {
	byToken := make(map[label.Token]claim, len(t.running))
	var list []request.Claim
	for _, r := range t.running {
		list = r.Claims(list[:0])
		for _, c := range list {
			byToken[c.Token] = claim{c, r}
		}
	}
	return byToken
}

// owners yields the request of a claim, and those that it runs inside of, for
// which its goroutines work as well. It yields nothing for the zero claim.
func (c claim) owners(yield func(*request.Request) bool) {
	for r := c.request; r != nil && yield(r); {
		r = r.Outer()
	}
}

// sampleAtRisk takes one round of samples into the requests' bags.
func (t *Requests) sampleAtRisk(plan pace.Plan) (err error) {
	t.sampling.Lock()
	defer t.sampling.Unlock()
	step, requests := &t.loop.Read, t.atRisk
	if plan.Profile {
		step, requests = &t.loop.Profile, t.running // which costs no more
		t.loop.Read.Last = t.loop.Now
	}
	if len(requests) > t.MaxRequests {
		slices.SortFunc(requests, func(a, b *request.Request) int { return cmp.Compare(a.Start()+a.Threshold(), b.Start()+b.Threshold()) })
		t.droppedRequests.Add(int64(len(requests) - t.MaxRequests))
		requests = requests[:t.MaxRequests]
	}
	plan.Baseline = 0
	defer func(read, census time.Duration) {
		if t.taker.Learned() { // which is paid for, but does not set the pace
			t.loop.Read.Cost, t.loop.Census.Cost = min(t.loop.Read.Cost, read), min(t.loop.Census.Cost, census)
		}
	}(t.loop.Read.Cost, t.loop.Census.Cost)
	t.loop.Do(step, func() {
		subjects := make([]subject, 0, len(requests))
		for _, r := range requests {
			if bag := r.Bag(); bag != nil {
				subjects = append(subjects, subject{request: r, bag: bag})
			}
		}
		room := min(max(t.MaxKept/len(t.running), minBagRoom), maxBagRoom)
		err = t.round(subjects, plan, func(s *subject, sample request.Sample) {
			t.thinned.Add(s.bag.Add(sample, room))
			t.droppedGoroutines.Add(int64(s.left))
		})
	})
	return err
}

// round samples the subjects once.
func (t *Requests) round(subjects []subject, plan pace.Plan, keep func(*subject, request.Sample)) (err error) {
	if size := t.stacks.Size(); size > maxTableBytes || size > smallTableBytes && t.loop.Now-t.lastTable > tableLife {
		t.stacks, t.parked, t.lastTable = stack.Table{}, nil, t.loop.Now
	}
	starved, claims := t.cpus.Starved(), t.claims()
	var all []snapshot.Goroutine
	if plan.Read {
		plan.MayStop = t.read(subjects, claims, plan)
	} else if all, err = t.profile(subjects, claims); err != nil {
		return err
	}
	if plan.Baseline == 0 {
		t.findHolders(subjects, claims, plan, starved, all)
	}
	if t.rounds.Add(1); t.Native != nil {
		t.sampleNative(subjects)
	}
	for i := range subjects {
		// With nothing found, it may not yet have put its label on, or have taken it off.
		if s := &subjects[i]; len(s.found) > 0 || !s.request.Ended() && s.at-s.request.Start() > time.Millisecond {
			keep(s, s.sample(plan.Reach, starved))
		}
	}
	return nil
}

// describe names a goroutine's stack, and says what state it is in.
func (t *Requests) describe(g *snapshot.Goroutine) (found goroutine) {
	found.Count, found.State = g.Count, report.Running
	if len(g.PCs) > 0 {
		named := t.stacks.Name(g.PCs)
		found.Stack, found.State = named.Stack, named.State
	}
	switch {
	case found.State == report.Running:
		found.ID = g.ID
	case g.Runnable && found.State != report.GC: // its wait is over
		found.State = report.Runnable
	case t.Native != nil && stack.Tip(found.Stack) == "runtime.cgocall":
		found.call = &nativehook.Call{Labels: g.Labels, PCs: slices.Clone(g.PCs)}
	case found.State == report.Blocked:
		found.Awaits = t.taker.Awaited(g)
	}
	return found
}

// add keeps as many of a goroutine as the limit allows. The handler is never left out.
func (s *subject) add(g goroutine, limit int) {
	if len(g.Stack) > 0 && stack.ServesProcess(g.Stack[0].Func) && g.Role != report.Handler {
		return
	}
	if g.Role != report.Handler && (g.rank == 0 || s.kept >= 2*limit && g.rank == rankCut) {
		room := max(0, min(limit-s.kept, g.Count))
		s.left, g.Count = s.left+g.Count-room, room
	}
	if g.Role != report.Handler {
		s.kept += g.Count
	}
	if g.Count > 0 {
		s.found = append(s.found, g)
	}
}

// sample returns what was found in a fixed order, with alike goroutines as one.
func (s *subject) sample(reach time.Duration, starved float64) request.Sample {
	out := request.Sample{At: s.at, Left: s.left}
	out.Range = evidence.Range{From: s.at - reach, To: s.at + reach}
	slices.SortStableFunc(s.found, func(a, b goroutine) int {
		return cmp.Or(cmp.Compare(roleOrder[a.Role], roleOrder[b.Role]), cmp.Compare(a.Phase, b.Phase), stack.Compare(a.Stack, b.Stack), cmp.Compare(a.State, b.State))
	})
	for i, g := range s.found {
		if g.Role == report.Child && g.ref.ID != 0 {
			out.Children = append(out.Children, g.ref.ID)
		}
		if g.State == report.Running {
			out.Starved = starved
		}
		if i > 0 && g.native == s.found[i-1].native && request.Alike(&g.Goroutine, &s.found[i-1].Goroutine) {
			out.Goroutines[len(out.Goroutines)-1].Count += g.Count
			continue
		}
		if out.Goroutines = append(out.Goroutines, g.Goroutine); g.native != nil {
			out.Native = append(append(out.Native, make([]nativehook.Stack, len(out.Goroutines)-1-len(out.Native))...), g.native)
		}
	}
	return out
}

var roleOrder = map[report.Role]int{report.Handler: 0, report.Child: 1, report.Attached: 2, report.Thread: 3}

// sampleNative adds the native stacks of cgo calls and attached threads.
func (t *Requests) sampleNative(subjects []subject) {
	var (
		calls   []nativehook.Call
		callers []*goroutine
		threads []nativehook.ThreadSample
		owners  []*subject
	)
	for i := range subjects {
		s := &subjects[i]
		for j := range s.found {
			if g := &s.found[j]; g.call != nil {
				calls, callers = append(calls, *g.call), append(callers, g)
			}
		}
		for _, thread := range s.request.Threads() {
			threads, owners = append(threads, nativehook.ThreadSample{Thread: thread}), append(owners, s)
		}
	}
	if len(calls)+len(threads) == 0 {
		return
	}
	t.Native.Sample(calls, threads)
	for i, g := range callers {
		g.native, g.State, g.Reason = calls[i].Stack, cmp.Or(calls[i].State, g.State), calls[i].Reason
	}
	for i, seen := range threads {
		g := goroutine{native: seen.Stack}
		g.Role, g.Count, g.State, g.Reason, g.ID, g.Thread = report.Thread, 1, seen.State, seen.Reason, uint64(seen.Thread.ID()), seen.Thread.Name()
		if seen.State != "" {
			owners[i].found = append(owners[i].found, g)
		}
	}
}
