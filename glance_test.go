package tailprof_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/proftest"
	"github.com/tailprof/tailprof/internal/snapshot"
	"github.com/tailprof/tailprof/report"
)

// crowded returns a config whose budget is about one snapshot in two seconds.
func crowded(t *testing.T) tailprof.Config {
	if err := snapshot.CanGlance(); err != nil || proftest.Race {
		t.Skip("this build has no glances, or too slow snapshots:", err)
	}
	proftest.Idle(t, 20_000)
	return tailprof.Config{SLA: 200 * time.Millisecond, Timeline: tailprof.TimelineOff}
}

//go:noinline
func firstWait() { time.Sleep(beat) }

//go:noinline
func secondWait() { time.Sleep(beat) }

func TestStreamBesideManyGoroutinesIsObservedWithoutSnapshots(t *testing.T) {
	config := crowded(t)
	proftest.Retry(t, func() error {
		rig := proftest.Start(t, config)
		defer rig.Close()
		const n = 30
		var mu sync.Mutex
		var all sync.WaitGroup
		var first, second, gotFirst, gotSecond time.Duration
		for range n {
			all.Go(func() {
				_ = rig.Do(t.Context(), "job", func(context.Context) error {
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
			p := rig.Next().Profile(report.HandlerView)
			gotFirst, gotSecond = gotFirst+proftest.Under(p, "firstWait"), gotSecond+proftest.Under(p, "secondWait")
		}
		if ticks := rig.Figure("ticks"); ticks > n/2 {
			return fmt.Errorf("it took %v snapshots", ticks)
		}
		return errors.Join(proftest.Near("the first wait", gotFirst, first, 0.1), proftest.Near("the second wait", gotSecond, second, 0.1))
	})
}

func TestScarceSnapshotIsKeptForWhatGlancesCannotSee(t *testing.T) {
	config := crowded(t)
	config.CPUBudget = 0.004
	for name, hidden := range map[string]func(){
		"computing": phaseCompute,
		"a child": func() {
			var child sync.WaitGroup
			child.Go(phaseCompute)
			child.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			proftest.Retry(t, func() error {
				rig := proftest.Start(t, config)
				defer rig.Close()
				var before, during, after time.Duration
				p := rig.Profile(func(context.Context) {
					before, during, after = timed(firstWait), timed(hidden), timed(secondWait)
				}).Profile(report.CriticalView)
				return errors.Join(
					proftest.Near("the wait before", proftest.Under(p, "firstWait"), before, 0.2),
					proftest.Near("the work", proftest.Under(p, "phaseCompute"), during, 0.2),
					proftest.Near("the wait after", proftest.Under(p, "secondWait"), after, 0.2))
			})
		})
	}
}

func TestRunningTimeThatNoSnapshotSawIsNotGivenToAWait(t *testing.T) {
	config := crowded(t)
	config.CPUBudget = 0.004
	proftest.Retry(t, func() error {
		rig := proftest.Start(t, config)
		defer rig.Close()
		var waited, computed time.Duration
		p := rig.Profile(func(context.Context) {
			phaseCompute() // takes the one snapshot
			waited = timed(firstWait) + timed(firstWait)
			computed = timed(func() { proftest.Spin(beat) })
			waited += timed(firstWait)
		}).Profile(report.HandlerView)
		seen := proftest.Under(p, "proftest.Spin") - proftest.Under(p, "phaseCompute") + proftest.Under(p, report.UnsampledFrame)
		return errors.Join(proftest.Near("the waits", proftest.Under(p, "firstWait"), waited, 0.1), proftest.Near("the later work", seen, computed, 0.2))
	})
}
