package flight

import (
	"io"
	"net"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

const ms = time.Millisecond

func nap(d time.Duration) { time.Sleep(d) }

// stackIn returns what a sample would show of the goroutine blocked in a function.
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

func TestEachWaitHasItsLengthItsReasonAndTheStackThatSamplesShow(t *testing.T) {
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
		sampled := make(chan report.Stack, 1)
		go func() {
			sampled <- stackIn("blockIn")
			time.Sleep(20 * ms)
			test.end()
		}()
		var took time.Duration
		rep := h.profile(func() { took = timed(func() { blockIn(test.wait) }) })
		want := <-sampled
		i := slices.IndexFunc(rep.Lanes[0].Intervals, func(iv report.Interval) bool { return iv.State == report.Blocked })
		if i < 0 {
			t.Fatalf("%s: no wait: %s", test.reason, describe(rep))
		}
		if got := rep.Lanes[0].Intervals[i]; got.Reason != test.reason || got.Source != report.Exact || !slices.Equal(got.Stack, want) {
			t.Errorf("got a wait for %q (%s) at\n%s\nwant one for %q at\n%s", got.Reason, got.Source, reporttest.Brief(got.Stack), test.reason, reporttest.Brief(want))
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
			h.Await(clock.Now())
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
