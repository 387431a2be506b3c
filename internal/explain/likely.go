package explain

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Likely guesses causes. In an incident most requests have the same few, so it
// keeps the last ones. Its zero value is ready, and it is safe for concurrent use.
type Likely struct {
	recent [8]atomic.Pointer[guess]
	added  atomic.Uint32
}

type guess struct {
	guessKey
	words, waitsFor string
}

type guessKey struct {
	readingKey
	resource, noun string
}

// Cause returns, from the handler's samples and the first of Resources, at next to
// no cost, what its report's Cause and WaitsFor are likely to be.
func (l *Likely) Cause(o *evidence.Observation) (words, waitsFor string) {
	main, app := MainActivity(o, o.Range()), stack.App(o.AppPackages)
	c, key := cause{}, guessKey{readingKey: readingKey{stack.KeyOf(main.Stack), main.State}}
	if len(o.Resources) > 0 {
		c.resource = &o.Resources[0]
		key.resource, key.noun = c.resource.Resource, c.resource.Noun
	}
	for i := range l.recent {
		if g := l.recent[i].Load(); g != nil && g.guessKey == key {
			return g.words, g.waitsFor
		}
	}
	c.kind = app.Classify(main.Stack, cmp.Or(main.State, report.Unobserved))
	if i := app.Place(main.Stack); i >= 0 && (main.State == report.Blocked || main.State == report.Syscall) {
		c.site = main.Stack[i]
	}
	g := &guess{key, c.describe(), c.waitsFor()}
	l.recent[l.added.Add(1)%uint32(len(l.recent))].Store(g)
	return g.words, g.waitsFor
}

// MainActivity returns a sample of what the handler spent most of a stretch on, or a zero one.
func MainActivity(o *evidence.Observation, during evidence.Range) (main evidence.Goroutine) {
	var most time.Duration
	totals := map[readingKey]time.Duration{}
	for _, s := range overlapping(o.Samples, during, sampleRange) {
		if g, _ := split(s); g != nil {
			key := readingKey{state: g.State}
			if g.State == report.Blocked || g.State == report.Syscall {
				key.stack = stack.KeyOf(g.Stack)
			}
			if totals[key] += s.Intersect(during).Duration(); totals[key] > most {
				if most = totals[key]; g.Stack != nil || main.State != g.State {
					main = *g
				}
			}
		}
	}
	return main
}
