package flight

import (
	"io"
	"net"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const ms = time.Millisecond

func nap(d time.Duration) { time.Sleep(d) }

// stackIn returns what a tick would show of the goroutine blocked in a function.
func stackIn(function string) report.Stack {
	for ; ; time.Sleep(ms) {
		records := make([]runtime.StackRecord, 200)
		n, _ := runtime.GoroutineProfile(records)
		for _, record := range records[:n] {
			if raw := stack.Frames(record.Stack()); has(raw, function) && has(raw, "runtime.gopark") {
				return stack.Tidy(raw, false)
			}
		}
	}
}

func blockIn(wait func()) { wait() }

func TestEachWaitHasItsLengthItsReasonAndTheStackThatTicksShow(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var (
		mu    sync.Mutex
		rw    sync.RWMutex
		wg    sync.WaitGroup
		cond  = sync.NewCond(new(sync.Mutex))
		c, c2 = make(chan int), make(chan int)
	)
	mu.Lock()
	rw.Lock()
	wg.Add(1)
	cond.L.Lock()

	h := recordingHarness(t)
	for _, test := range []struct {
		reason    string
		wait, end func()
	}{
		{"sleep", func() { nap(150 * ms) }, func() {}},
		{"mutex", mu.Lock, mu.Unlock},
		{"mutex", rw.RLock, rw.Unlock},
		{"WaitGroup", wg.Wait, wg.Done},
		{"Cond", cond.Wait, cond.Signal},
		{"chan receive", func() { <-c }, func() { c <- 1 }},
		{"chan send", func() { c <- 1 }, func() { <-c }},
		{"select", func() {
			select {
			case <-c:
			case <-c2:
			}
		}, func() { c <- 1 }},
		{"network", func() { _, _ = conn.Read(make([]byte, 1)) }, func() { listener.Close() }},
	} {
		tick := make(chan report.Stack, 1)
		go func() {
			tick <- stackIn("blockIn")
			time.Sleep(20 * ms)
			test.end()
		}()
		var took time.Duration
		rep := h.profile(func() { took = timed(func() { blockIn(test.wait) }) })
		want := <-tick
		i := slices.IndexFunc(rep.Lanes[0].Intervals, func(iv report.Interval) bool { return iv.State == report.Blocked })
		if i < 0 {
			t.Fatalf("%s: no wait: %s", test.reason, describe(rep))
		}
		if got := rep.Lanes[0].Intervals[i]; got.Reason != test.reason || got.Source != report.Exact || !slices.Equal(got.Stack, want) {
			t.Errorf("got a wait for %q (%s) at\n%s\nwant one for %q at\n%s", got.Reason, got.Source, names(got.Stack), test.reason, names(want))
		}
		if got := timeIn(rep.Lanes[0].Intervals, "blockIn"); got > took+ms || got < took*9/10 {
			t.Errorf("%s: %v reported, %v measured: %s", test.reason, got, took, describe(rep))
		}
	}
}

func TestAWaitAcrossGenerationsIsOneInterval(t *testing.T) {
	h := recordingHarness(t)
	release := make(chan int)
	go func() {
		stackIn("blockIn")
		for range 3 {
			h.Await(t.Context(), clock.Now(), hurry)
		}
		close(release)
	}()
	rep := h.profile(func() { blockIn(func() { <-release }) })
	waits := slices.DeleteFunc(slices.Clone(rep.Critical), func(iv report.Interval) bool { return iv.State != report.Blocked })
	if len(waits) != 1 || waits[0].Duration() < 2*drainSoonest || !has(waits[0].Stack, "blockIn") {
		t.Errorf("want one long wait: %s", describe(rep))
	}
}

func TestRunningTimeGoesToTheComputingFunction(t *testing.T) {
	for _, withProfiler := range []bool{false, true} {
		t.Run(map[bool]string{true: "beside the CPU profiler", false: "alone"}[withProfiler], func(t *testing.T) {
			if withProfiler && pprof.StartCPUProfile(io.Discard) == nil {
				defer pprof.StopCPUProfile()
			}
			var computed time.Duration
			rep := recordingHarness(t).profile(func() {
				for range 100 {
					computed += timed(func() { compute(3 * ms) })
					nap(ms)
				}
			})
			if got := timeIn(rep.Critical, "compute"); got < computed*85/100 {
				t.Errorf("%v reported, %v measured: %s", got, computed, describe(rep))
			}
			if got := timeIn(rep.Critical, "time.Sleep", report.Running); got > computed/10 {
				t.Errorf("%v of CPU went to the sleep", got)
			}
		})
	}
}

func TestAttachedGoroutineCountsOnlyWhileAttached(t *testing.T) {
	h := recordingHarness(t)
	jobs, stints := make(chan int), make(chan Stint)
	go func() {
		<-jobs
		nap(40 * ms) // somebody else's job
		stint := Stint{Goroutine: label.GoroutineID(), From: clock.Now()}
		slowChild(60 * ms)
		stint.To = clock.Now()
		stints <- stint
	}()
	var stint Stint
	s := request(func() { jobs <- 1; stint = <-stints })
	s.Attached = []Stint{stint}
	rep := h.report(s)

	if len(rep.Lanes) != 2 || rep.Lanes[1].Role != report.Attached || rep.Lanes[1].ID != stint.Goroutine {
		t.Fatalf("lanes: %+v", rep.Lanes)
	}
	for _, intervals := range [][]report.Interval{rep.Lanes[1].Intervals, rep.Critical} {
		if got := timeIn(intervals, "nap"); got < 60*ms || got > stint.To-stint.From {
			t.Errorf("%v asleep in a stint of %v: %s", got, stint.To-stint.From, describe(rep))
		}
	}
}

func TestCollectorIsMeasuredExactly(t *testing.T) {
	rep := recordingHarness(t).profile(func() {
		for range 3 {
			runtime.GC()
		}
	})
	if p := rep.Process; p.Estimated || p.GCCycles < 3 || p.GCCycles > 4 || p.GCPause <= 0 || p.GCPause > rep.Duration || p.SchedDelay <= 0 {
		t.Errorf("%+v in %v", p, rep.Duration)
	}
	if timeIn(rep.Critical, "", report.GC) == 0 {
		t.Errorf("no time paused: %s", describe(rep))
	}
}

func TestQueueToStartACollectionIsTheCollectorsTime(t *testing.T) {
	h := recordingHarness(t)
	h.eventually("a goroutine queues behind another's start of a cycle", func() bool {
		rep := h.profile(func() { fanOut(slices.Repeat([]func(){runtime.GC}, 8)...) })
		return slices.ContainsFunc(allIntervals(rep), func(iv report.Interval) bool {
			if has(iv.Stack, "runtime.gcStart") && iv.State == report.Blocked {
				t.Fatalf("an ordinary wait at %s", names(iv.Stack))
			}
			return has(iv.Stack, "runtime.gcStart") && iv.Reason == "assist"
		})
	})
}

func TestLargeRequestIsCoarsenedWithItsTotalsIntact(t *testing.T) {
	const children, steps = 400, 3000
	var mu sync.Mutex
	var slept time.Duration
	rep := recordingHarness(t).profile(func() {
		var wg sync.WaitGroup
		for range children {
			wg.Go(func() {
				d := timed(func() { fastChild(20 * ms) })
				mu.Lock()
				defer mu.Unlock()
				slept += d
			})
		}
		wg.Wait()
		ping, pong := make(chan int), make(chan int)
		go func() {
			for range ping {
				pong <- 1
			}
		}()
		for range steps {
			ping <- 1
			<-pong
		}
		close(ping)
	})
	if n := len(allIntervals(rep)); len(rep.Lanes) > 100 || n > 4000 || len(rep.Critical) > 1500 {
		t.Errorf("%d lanes, %d intervals, %d on the critical path", len(rep.Lanes), n, len(rep.Critical))
	}
	if got := timeIn(allIntervals(rep), "fastChild"); got < slept*95/100 || got > slept*105/100 {
		t.Errorf("children slept %v, by their own clock %v", got, slept)
	}
	if !strings.Contains(strings.Join(rep.Notes, ""), "folded") {
		t.Errorf("notes: %q", rep.Notes)
	}
}
