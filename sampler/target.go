package sampler

import (
	"runtime"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/sampler"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/pace"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// lateness is how long past its time a snapshot still stands for what went
// before it. Beyond that, the process was stopped or starved.
const lateness = 100 * time.Millisecond

// target is a guard as the sampling loop sees it. Only that loop uses it.
type target struct {
	*Guard
	loop      *sampler.Loop
	stacks    stack.Table
	last, due clock.Time
}

// Survey says that there is always something to sample at the full rate.
func (g *target) Survey(s *pace.State) { s.Running, s.AtRisk, s.Fresh = 1, 1, true }

func (g *target) Sample(plan pace.Plan) error {
	if plan.Profile {
		now := g.loop.Now
		unobserved := max(now-max(g.due, g.last)-lateness, 0)
		g.loop.Do(&g.loop.Profile, func() { g.snapshot(now-g.last-unobserved, unobserved) })
		g.last = now
		g.mu.Lock()
		defer g.mu.Unlock()
		g.tally.paced = g.tally.paced || plan.Gap > g.loop.Interval
	}
	return nil
}

func (g *target) Rest(wake clock.Time, err error) {
	if g.due = wake; err != nil {
		panic(err) // which Guard.run reports, and which ends the sampling
	}
}

// snapshot takes one, which stands for weight.
func (g *target) snapshot(weight, unobserved time.Duration) {
	const maxTableBytes = 4 << 20
	if g.stacks.Size() > maxTableBytes {
		g.stacks = stack.Table{}
	}
	var (
		seen       []RawSample
		calls      []nativehook.Call
		callers    []int // indexes into seen
		running    int64
		unknownInC int64 // goroutines that may be computing or waiting there
	)
	err := snapshot.Profile(g.marker, func(goroutine snapshot.Goroutine) {
		named := g.stacks.Name(goroutine.PCs)
		if strings.HasPrefix(named.Stack[0].Func, samplingGoroutine) {
			return
		}
		if named.State == report.Running {
			running += int64(goroutine.Count)
		}
		if g.token != 0 && goroutine.Token != g.token || g.config.OnCPU && named.State == report.Blocked {
			return
		}
		inC := stack.Tip(named.Stack) == "runtime.cgocall"
		if inC {
			unknownInC += int64(goroutine.Count)
		}
		if inC && g.native != nil {
			calls, callers = append(calls, nativehook.Call{Labels: goroutine.Labels, PCs: goroutine.PCs}), append(callers, len(seen))
		}
		seen = append(seen, RawSample{PCs: goroutine.PCs, State: named.State, Count: int64(goroutine.Count)})
	})
	if len(calls) > 0 {
		g.native.Sample(calls, nil)
	}
	for i, call := range calls {
		s := &seen[callers[i]]
		s.native = call.Stack
		if call.State != "" {
			s.State = call.State
			unknownInC -= s.Count
		}
		if s.State == report.Running {
			running += s.Count
		}
	}

	each := weight
	if procs := int64(runtime.GOMAXPROCS(0)); g.config.OnCPU && running > procs {
		each = time.Duration(int64(weight) * procs / running)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &g.tally
	if t.unobserved += unobserved; err != nil {
		t.unobserved, t.failure = t.unobserved+weight, err
		return
	}
	t.ticks++
	if g.config.OnCPU {
		t.unseenInC += weight * time.Duration(unknownInC)
	}
	for _, s := range seen {
		if !g.config.OnCPU || s.State == report.Running || s.State == report.GC {
			s.Time = each * time.Duration(s.Count)
			t.add(s)
		}
	}
}

const samplingGoroutine = "github.com/tailprof/tailprof/sampler.(*Guard).run"
