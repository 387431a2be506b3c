package aggregate

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

// OverflowKey is the group of requests whose own key found no room.
const OverflowKey = "(overflow)"

// Groups is the current period's totals by key.
type Groups struct {
	limit    int64
	byKey    sync.Map // string to *Group
	count    atomic.Int64
	overflow *Group

	overflowed, droppedStacks *atomic.Int64

	mu      sync.Mutex // for what follows, and for every group's stacks
	from    time.Time
	stacks  int
	retired []*Group // a request may still be adding itself to these
}

// Group is the totals of one key.
type Group struct {
	Key     string
	retired atomic.Bool

	normal, slow tally
	durations    [period.Buckets]atomic.Int32
	normalTicks  int64
	expected     atomic.Int64 // slow requests that are on their way
}

// tally is some requests' measured time, and the stacks that explain it.
type tally struct {
	requests, nanos atomic.Int64
	stacks          stackSet
}

// NewGroups returns a table of at most limit keys.
func NewGroups(limit int, set *stats.Set) *Groups {
	gs := &Groups{
		limit: int64(limit), overflow: &Group{Key: OverflowKey}, from: time.Now(),
		overflowed:    set.Counter("dropped_group_keys", "Requests that went to the overflow group because there were too many keys."),
		droppedStacks: set.Counter("dropped_group_stacks", "Stacks that went to [other stacks] because a group's aggregate was full."),
	}
	gs.byKey.Store(OverflowKey, gs.overflow)
	set.Gauge("groups", "Group keys in use.", func() float64 { return float64(gs.count.Load()) })
	return gs
}

// Of returns the group for a request's key. A scanner's requests match no route
// and are fast, so such ones may fill only a part of the table.
func (gs *Groups) Of(key string, routed, slow bool) *Group {
	if g, ok := gs.byKey.Load(key); ok {
		return g.(*Group)
	}
	limit := gs.limit
	if !routed {
		limit -= gs.limit / 4
	}
	if !slow {
		limit -= gs.limit / 4
	}
	if gs.count.Load() < limit {
		if gs.count.Add(1) <= limit {
			g, loaded := gs.byKey.LoadOrStore(key, &Group{Key: key})
			if loaded {
				gs.count.Add(-1)
			}
			return g.(*Group)
		}
		gs.count.Add(-1)
	}
	gs.overflowed.Add(1)
	return gs.overflow
}

// AddNormal counts a request that was not slow. It takes no lock.
func (g *Group) AddNormal(d time.Duration) { g.add(&g.normal, d) }

// ExpectSlow keeps the group, however many periods end, until one call of
// AddSlow or AddUnseenSlow.
func (g *Group) ExpectSlow() { g.expected.Add(1) }

// AddUnseenSlow counts a slow request that will have no report. It takes no lock.
func (g *Group) AddUnseenSlow(d time.Duration) {
	g.add(&g.slow, d)
	g.expected.Add(-1)
}

func (g *Group) add(t *tally, d time.Duration) {
	g.durations[period.Bucket(d)].Add(1)
	t.requests.Add(1)
	t.nanos.Add(int64(d))
}

// AddSlow counts a slow request with its profile.
func (gs *Groups) AddSlow(g *Group, p *report.Profile) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g.AddUnseenSlow(p.Duration)
	gs.addStacks(&g.slow.stacks, p.Samples)
}

// AddBaseline adds what one baseline sample saw of a request that was not slow.
func (gs *Groups) AddBaseline(key string, samples []report.Sample) {
	g := gs.overflow
	if known, ok := gs.byKey.Load(key); ok {
		g = known.(*Group)
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g.normalTicks++
	gs.addStacks(&g.normal.stacks, samples)
}

func (gs *Groups) addStacks(set *stackSet, samples []report.Sample) {
	for _, s := range samples {
		// Every group keeps room for a few, however many the others have.
		room := len(set.samples) < minStacksPerSet || len(set.samples) < maxStacksPerSet && gs.stacks < maxStacks
		before := len(set.samples)
		if !set.add(s, room) {
			gs.droppedStacks.Add(1)
		}
		gs.stacks += len(set.samples) - before
	}
}

// Current returns the period so far.
func (gs *Groups) Current() *period.Period { return gs.collect(false) }

// Rotate returns the period and begins the next.
func (gs *Groups) Rotate() *period.Period { return gs.collect(true) }

func (gs *Groups) collect(reset bool) *period.Period {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	p := &period.Period{From: gs.from.Round(0), To: time.Now().Round(0)}
	if p.To.Before(p.From) { // the wall clock was set back
		p.From = p.To.Add(-time.Since(gs.from))
	}
	read := func(g *Group) int64 {
		totals := g.totals(reset)
		if totals.Requests() > 0 {
			p.Groups = append(p.Groups, totals)
		}
		return totals.Requests()
	}
	var awaited, rare []*Group
	for _, g := range gs.retired {
		if g.expected.Load() > 0 {
			awaited = append(awaited, g)
		}
		read(g)
	}
	for _, v := range gs.byKey.Range {
		if g := v.(*Group); read(g) <= 1 && g != gs.overflow {
			rare = append(rare, g)
		}
	}
	if reset {
		// Keys that came once or not at all give up their place.
		for _, g := range rare {
			gs.byKey.Delete(g.Key)
			g.retired.Store(true)
			gs.count.Add(-1)
		}
		gs.from, gs.stacks, gs.retired = time.Now(), 0, append(rare, awaited...)
	}
	return period.Merge(p)
}

func (g *Group) totals(reset bool) period.Group {
	totals := period.Group{Key: g.Key, NormalTicks: g.normalTicks}
	// Baseline samples say how the measured time divides. A slow request's
	// samples are its time, so what they lack went unobserved.
	totals.NormalRequests, totals.Normal = g.normal.read(g.Key, true, reset)
	totals.SlowRequests, totals.Slow = g.slow.read(g.Key, false, reset)
	for bucket := range g.durations {
		if n := g.durations[bucket].Load(); n > 0 {
			if totals.Durations.Add(bucket, int64(n)); reset {
				g.durations[bucket].Add(-n)
			}
		}
	}
	if reset {
		g.normalTicks = 0
	}
	return totals
}

func (t *tally) read(key string, scale, reset bool) (int64, []report.Sample) {
	requests, nanos := t.requests.Load(), t.nanos.Load()
	samples := t.stacks.explain(nanos, key, scale)
	if reset {
		t.requests.Add(-requests)
		t.nanos.Add(-nanos)
		t.stacks = stackSet{}
	}
	return requests, samples
}
