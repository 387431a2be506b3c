package explain

import (
	"cmp"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// LikelyCause returns, from the handler's samples and the first of Resources, at next to
// no cost, what its report's Cause and WaitsFor are likely to be.
func LikelyCause(o *evidence.Observation) (words, waitsFor string) {
	main, app := MainActivity(o, o.Range()), stack.App(o.AppPackages)
	c := cause{kind: app.Classify(main.Stack, cmp.Or(main.State, report.Unobserved))}
	if i := app.Place(main.Stack); i >= 0 && (main.State == report.Blocked || main.State == report.Syscall) {
		c.site = main.Stack[i]
	}
	if len(o.Resources) > 0 {
		c.resource = &o.Resources[0]
	}
	return c.describe(), c.waitsFor()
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
