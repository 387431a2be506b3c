package tick

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/stats"
)

// Where the budget makes ticks rare, glances at the handlers at risk fill the gaps.

const (
	glanceShare = 1.0 / 4 // of the budget
	// With more at risk, a snapshot is worth its price.
	maxGlanced = 256
	// Ticks this far apart are kept for what a glance cannot explain.
	scarceGap    = 500 * time.Millisecond
	maxExplained = 1024
)

type glances struct {
	glancer snapshot.Glancer
	last    clock.Time
	jitter  float64
	cost    time.Duration // of a round, lately

	seen      []request.PCs // the waits of the last round
	running   int           // rounds in a row in which some handler ran
	explained map[request.PCs]bool

	count *atomic.Int64
}

func (g *glances) init(set *stats.Set) {
	g.count = set.Counter("glances", "Readings of one handler's stack between snapshots.")
	if err := snapshot.CanGlance(); err != nil {
		set.SetSource("glances", false, err.Error())
	} else {
		set.SetSource("glances", true, "taken while the CPU budget makes ticks rare")
	}
}

// glance takes a round of glances if that is due, and returns when the next is,
// or clock.Never if they are of no use now.
func (l *Loop) glance(now clock.Time, found risk, tickGap time.Duration) clock.Time {
	g, gap := &l.glances, l.Interval
	if !found.novel {
		gap *= 4
	}
	gap = max(gap, time.Duration(float64(g.cost+wakeCost)/(l.Budget.Rate()*glanceShare)))
	if tickGap <= 2*gap || len(l.atRisk) > maxGlanced || l.Timeline.Recording() || snapshot.CanGlance() != nil {
		g.cost /= 2 // so that one dear round does not stand for ever
		return clock.Never
	}
	if now >= g.next(gap) {
		g.last, g.jitter = now, 0.8+0.4*rand.Float64()
		g.cost += (budget.Measure(func() { l.glanceAtAll(max(minReach, gap)) }) - g.cost) / 2
	}
	return g.next(gap)
}

func (g *glances) next(gap time.Duration) clock.Time {
	return g.last + time.Duration(g.jitter*float64(gap))
}

func (l *Loop) glanceAtAll(reach time.Duration) {
	g, room := &l.glances, l.bagRoom(2*len(l.running))
	running := 0
	g.seen = g.seen[:0]
	for _, r := range l.atRisk {
		frames, ok := g.glancer.Glance(r.Handler())
		var pcs request.PCs
		if len(frames) > 0 {
			pcs = request.MakePCs(frames)
			g.seen = append(g.seen, pcs)
		} else {
			running = g.running + 1
		}
		if ok {
			// The time after the reading, which is past the request's end if the handler had moved on.
			r.AddGlance(clock.Now(), reach, pcs, room)
			g.count.Add(1)
		}
	}
	g.running = running
}

// glancesSuffice reports whether a scarce tick is better kept for later: no
// handler at risk computes, or may be waiting for other goroutines or native code.
func (l *Loop) glancesSuffice(tickGap time.Duration) bool {
	g := &l.glances
	return tickGap > scarceGap && g.running < 2 && !slices.ContainsFunc(g.seen, func(pcs request.PCs) bool { return !l.explains(pcs) })
}

func (l *Loop) explains(pcs request.PCs) bool {
	g := &l.glances
	explained, known := g.explained[pcs]
	if !known {
		if g.explained == nil || len(g.explained) == maxExplained {
			g.explained = map[request.PCs]bool{}
		}
		raw := stack.Frames(pcs.Slice())
		inC := l.Native != nil && raw[len(raw)-1].Func == "runtime.cgocall"
		explained = !inC && !stack.Classify(stack.Tidy(raw, false), stack.State(raw)).ForGoroutines()
		g.explained[pcs] = explained
	}
	return explained
}
