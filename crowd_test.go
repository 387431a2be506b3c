package tailprof_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

// crowded returns a config whose budget is about one profile of all goroutines in two seconds.
func crowded(t *testing.T) tailprof.Config {
	if err := snapshot.CanRead(); err != nil || proftest.Race {
		t.Skip("this build cannot read goroutines one by one, or is too slow:", err)
	}
	proftest.Idle(t, 20_000)
	return tailprof.Config{SLA: 200 * time.Millisecond, Timeline: tailprof.TimelineOff}
}

//go:noinline
func firstWait() { time.Sleep(beat) }

//go:noinline
func secondWait() { time.Sleep(beat) }

//go:noinline
func longWork() { proftest.Spin(time.Second) }

// nearButForStalls allows for a starved process, whose stalls belong to no frame.
func nearButForStalls(what string, got, want, stalled time.Duration, share float64) error {
	return proftest.Near(what, max(got, min(got+stalled, want)), want, share)
}

// Retried, since its subject is real time: how exact the default budget is.
func TestStreamBesideManyGoroutinesIsObservedWithoutStoppingTheWorld(t *testing.T) {
	config := crowded(t)
	proftest.Retry(t, func() error {
		rig := proftest.Start(t, config)
		defer rig.Close()
		const n, early = 40, 20 // the early ones make it a stream
		var mu sync.Mutex
		var all sync.WaitGroup
		var first, second, gotFirst, gotSecond, stalled time.Duration
		for i := range n {
			all.Go(func() {
				_ = rig.Do(t.Context(), "job", func(ctx context.Context) error {
					if i < early {
						sleepABeat(ctx)
						return nil
					}
					a, b := timed(firstWait), timed(secondWait)
					mu.Lock()
					defer mu.Unlock()
					first, second = first+a, second+b
					return nil
				})
			})
			time.Sleep(beat / 3) // the stream's pace
		}
		all.Wait()
		for range n {
			rep := rig.Next()
			p := rep.Profile(report.HandlerView)
			stalled += rep.Process.Stalled
			gotFirst, gotSecond = gotFirst+proftest.Under(p, "firstWait"), gotSecond+proftest.Under(p, "secondWait")
		}
		if stops := rig.Figure("world_stops"); stops > early {
			return fmt.Errorf("it stopped the world %v times", stops)
		}
		return errors.Join(
			nearButForStalls("the first wait", gotFirst, first, stalled, 0.1),
			nearButForStalls("the second wait", gotSecond, second, stalled, 0.1))
	})
}

// Retried, since its subject is real time: how exact a few samples are.
func TestComputingAndChildrenAreSeenOnATinyBudget(t *testing.T) {
	config := crowded(t)
	config.CPUBudget = 0.004
	for name, hidden := range map[string]func(){
		"computing": longWork,
		"a child": func() {
			var child sync.WaitGroup
			child.Go(longWork)
			child.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			proftest.Retry(t, func() error {
				rig := proftest.Start(t, config)
				defer rig.Close()
				var before, during, after time.Duration
				rep := rig.Profile(func(context.Context) {
					before, during, after = timed(firstWait), timed(hidden), timed(secondWait)
				})
				p, stalled := rep.Profile(report.CriticalView), rep.Process.Stalled
				return errors.Join(
					nearButForStalls("the wait before", proftest.Under(p, "firstWait"), before, stalled, 0.2),
					nearButForStalls("the work", proftest.Under(p, "longWork"), during, stalled, 0.2),
					nearButForStalls("the wait after", proftest.Under(p, "secondWait"), after, stalled, 0.2))
			})
		})
	}
}

// Retried, since its subject is real time: how exact a few samples are.
func TestRunningTimeIsNeverGivenToAWait(t *testing.T) {
	config := crowded(t)
	config.CPUBudget = 0.004
	proftest.Retry(t, func() error {
		rig := proftest.Start(t, config)
		defer rig.Close()
		var waited, computed time.Duration
		rep := rig.Profile(func(context.Context) {
			longWork()
			waited = timed(firstWait) + timed(firstWait)
			computed = timed(func() { proftest.Spin(beat) })
			waited += timed(firstWait)
		})
		p, stalled := rep.Profile(report.HandlerView), rep.Process.Stalled
		seen := proftest.Under(p, "proftest.Spin") - proftest.Under(p, "longWork") + proftest.Under(p, report.UnsampledFrame)
		return errors.Join(
			nearButForStalls("the waits", proftest.Under(p, "firstWait"), waited, stalled, 0.1),
			nearButForStalls("the later work", seen, computed, stalled, 0.2))
	})
}
