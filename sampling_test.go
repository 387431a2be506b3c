package tailprof_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func TestNoTicksWhileNothingRuns(t *testing.T) {
	rig := proftest.Start(t, brisk())
	time.Sleep(beat) // the absence of an event takes time to see
	if n := rig.Figure("ticks"); n != 0 {
		t.Fatalf("%v ticks before any request", n)
	}
	rig.Profile(sleepABeat)
	during := rig.Figure("ticks")
	time.Sleep(beat)
	if after := rig.Figure("ticks"); during == 0 || after != during {
		t.Errorf("%v ticks during the request, %v after it", during, after)
	}
}

func TestRouteThatIsAlwaysThisSlowIsNotAtRisk(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: 2 * time.Second})
	// The figure "ticks" would count the baseline's samples too, which come at random.
	var sampled atomic.Int64
	work := func(ctx context.Context) {
		if sleepABeat(ctx); request.From(ctx).Outcome().Recorded {
			sampled.Add(1)
		}
	}
	wave := func() {
		var all sync.WaitGroup
		for range 120 {
			all.Go(func() { job(rig, "job", work) })
		}
		all.Wait()
	}
	wave()
	before, recordings := sampled.Load(), rig.Figure("timeline_recordings")
	took := timed(wave)
	if n := sampled.Load() - before; n > 0 || rig.Figure("timeline_recordings") != recordings {
		if took > beat*3/2 {
			t.Skipf("the requests took up to %v, which is not normal", took)
		}
		t.Errorf("%d normal requests were sampled, or there was a recording", n)
	}
}

func TestBudgetHoldsBesideManyGoroutines(t *testing.T) {
	proftest.Idle(t, 5000)
	rig := proftest.Start(t, tailprof.Config{SLA: 100 * time.Millisecond, Timeline: tailprof.TimelineOff})
	rep := rig.Profile(func(context.Context) { time.Sleep(1500 * time.Millisecond) })
	figures := rig.Status().Figures
	// A full bucket holds 5 s, and the last tick is paid for afterwards.
	allowed := figures["cpu_budget_cpus"]*(5+figures["uptime_seconds"]) + figures["cpu_seconds"]/figures["ticks"]
	if figures["cpu_seconds"] > allowed || rep.Ticks == 0 || figures["world_stops"] > 2*75 {
		t.Errorf("%v ticks took %.3f s of CPU; the budget allows %.3f", figures["ticks"], figures["cpu_seconds"], allowed)
	}
}

//go:noinline
func napUntilThinned(rig *proftest.Rig) {
	for i := 0; i == 0 || i%100 != 0 || rig.Figure("bags_thinned") < 3; i++ {
		proftest.Deep(1+i%50, func() { time.Sleep(2 * time.Millisecond) })
	}
}

// A bag's room is in stacks, so a request with many distinct children outgrows it soon.
func TestFullBagLosesDetailNotTime(t *testing.T) {
	config := brisk()
	config.Interval, config.CPUBudget = time.Millisecond, 1
	rig := proftest.Start(t, config)
	var took time.Duration
	rep := rig.Profile(func(context.Context) {
		release := make(chan struct{})
		defer close(release)
		for depth := range 100 {
			go proftest.Deep(depth+1, func() { <-release })
		}
		took = rig.Dwell("napUntilThinned", func() { napUntilThinned(rig) })
	})
	intervals := 0
	for _, lane := range rep.Lanes {
		intervals += len(lane.Intervals)
		for _, iv := range lane.Intervals {
			if iv.State == report.Stalled {
				intervals -= 2 // a starved process's stall cuts one in three, outside the bag
			}
		}
	}
	if intervals > 4096 || !strings.Contains(strings.Join(rep.Notes, " "), "outgrew") {
		t.Errorf("%d intervals, notes %q", intervals, rep.Notes)
	}
	if err := covers(rep, report.HandlerView, "napUntilThinned", took); err != nil {
		t.Error(err)
	}
}

//go:noinline
func usualWork() { time.Sleep(20 * time.Millisecond) }

func TestSlowRequestsDoNotSkewTheAllAggregate(t *testing.T) {
	config := brisk()
	config.SLA = time.Hour // so that no usual request is slow by chance
	rig := proftest.Start(t, config)
	under := func(set, part string) (total time.Duration) {
		_, folded := proftest.Get(t, rig.Pages+"/groups?key=job&format=folded&set="+set)
		for line := range strings.Lines(folded) {
			if fields := strings.Fields(line); strings.Contains(line, part) {
				n, _ := strconv.ParseInt(fields[len(fields)-1], 10, 64)
				total += time.Duration(n)
			}
		}
		return total
	}
	var usual time.Duration
	requests := 1
	proftest.Eventually(t, "the baseline has seen the usual work", func() bool {
		for range 30 {
			job(rig, "job", func(context.Context) { usual += timed(usualWork) })
			requests++
		}
		return under("all", "usualWork") > under("all", " ")*95/100
	})
	slow := rig.Profile(func(ctx context.Context) {
		execctx.From(ctx).SetSLA(brisk().SLA)
		dwell(ctx, rig, "sleepABeat", sleepABeat)
	}).Duration
	if n := rig.Groups()["job"]; n != requests {
		t.Fatalf("the group has %d of %d requests", n, requests)
	}
	if under("slow", "usualWork") != 0 || under("slow", "sleepABeat") == 0 {
		t.Error("the slow set is not the slow request alone")
	}
	share := float64(under("all", "usualWork")) / float64(under("all", " "))
	if err := proftest.Near("the usual work", time.Duration(share*float64(usual+slow)), usual, 0.1); err != nil {
		t.Error(err)
	}
}

func TestStormKeepsTheSlowestAndCountsTheRest(t *testing.T) {
	const n = 1000
	config := brisk()
	config.CPUBudget = 0.02
	rig := proftest.Start(t, config)
	var started, all sync.WaitGroup
	release := make(chan struct{})
	run := func(name string) {
		started.Add(1)
		all.Go(func() {
			_ = rig.Do(t.Context(), name, func(context.Context) error { started.Done(); <-release; return nil })
		})
	}
	run("slowest")
	started.Wait()
	time.Sleep(beat)
	for range n - 1 {
		run("crowd")
	}
	started.Wait()
	time.Sleep(beat)
	close(release)
	all.Wait()
	if err := rig.Close(); err != nil {
		t.Fatal(err)
	}
	figures := rig.Status().Figures
	if figures["slow_requests"] != n || figures["captured"]+figures["dropped_captures"] != n || figures["captured"] == 0 {
		t.Errorf("of %v slow, %v were captured and %v dropped", figures["slow_requests"], figures["captured"], figures["dropped_captures"])
	}
	reopened := proftest.Start(t, tailprof.Config{Dir: rig.Dir})
	saved := reopened.List("/")
	if len(saved) != int(figures["captured"]) || saved[len(saved)-1].Name != "slowest" {
		t.Errorf("%d are listed, and the oldest is %+v", len(saved), saved[len(saved)-1])
	}
	if groups := reopened.Groups(); groups["crowd"] != n-1 {
		t.Errorf("the groups count %v", groups)
	}
	if lines := strings.Count(rig.Log(), "\n"); lines > 40 || !strings.Contains(rig.Log(), "more slow requests with the same cause") {
		t.Errorf("the log has %d lines:\n%s", lines, rig.Log())
	}
}

func TestStatusSaysWhichSnapshotsAreInUse(t *testing.T) {
	ticks := proftest.Start(t, tailprof.Config{}).Status().Sources["ticks"]
	if !ticks.On || strings.Contains(ticks.Why, "newer than tailprof") == label.Fast() {
		t.Errorf("ticks are %+v", ticks)
	}
}

func TestReportSaysWhatTheProcessDid(t *testing.T) {
	rig := proftest.Start(t, brisk())
	for range 3 {
		go job(rig, "other", func(context.Context) { <-t.Context().Done() })
	}
	rep := rig.Profile(func(context.Context) {
		proftest.Eventually(t, "all four are slow", func() bool {
			live := rig.List("/live")
			return len(live) == 4 && live[3].DurationMS > 100
		})
		ticks := rig.Figure("ticks") // the next may be under way
		proftest.Eventually(t, "the sampler has seen that", func() bool { return rig.Figure("ticks") > ticks+1 })
		for range 5 {
			runtime.GC()
		}
	})
	if p := rep.Process; p.OtherSlow != 3 || p.GCCycles < 5 || p.GCPause <= 0 || p.Goroutines == 0 || !p.Estimated {
		t.Errorf("the process reads %+v", p)
	}
}
