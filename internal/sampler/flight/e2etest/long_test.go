package e2etest

import (
	"context"
	"flag"
	"runtime"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

var long = flag.Bool("long", false, "run the test of a 60 s request, and the flood with the default config; both need a quiet machine")

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestMinuteLongRequestUnderLoadStaysUnderTheCap(t *testing.T) {
	if !*long {
		t.Skip("it takes 80 s; run it with -long")
	}
	const mib = 1 << 20
	// The budget is such that recording never has to stop.
	rig := proftest.Start(t, tailprof.Config{CPUBudget: 0.1})
	stop := traffic(t, rig, 1000)
	before := liveHeap()

	var slept time.Duration
	var held, heap float64
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = rig.Do(context.Background(), "long", func(context.Context) error {
			for began := time.Now(); time.Since(began) < time.Minute; {
				slept += timed(func() { phaseSleep(180 * ms) })
				phaseCompute(20 * ms) // long enough for ticks, which stand for what the cap evicts
			}
			return nil
		})
	}()
	measure := func() {
		held, heap = max(held, statusOf(rig).Figures["timeline_memory_bytes"]), max(heap, liveHeap()-before)
	}
	for running := true; running; measure() {
		select {
		case <-done:
			running = false
		case <-time.After(2 * time.Second):
		}
	}
	rep := next(rig, "long")
	measure()
	t.Logf("%s\n%.0f%% exact in %d intervals; %.1f MiB held, heap grew by %.1f MiB; notes %q",
		rep.Verdict, 100*exactShare(rep), len(rep.Critical), held/mib, heap/mib, rep.Notes)
	if held > 64*mib || heap > 64*mib || time.Duration(rep.Profile(report.HandlerView).Total()) != rep.Duration {
		t.Error("over the cap, or the total is wrong")
	}
	// A stall belongs to no frame, but the request's own clock runs on.
	got, margin := proftest.Under(rep.Profile(report.HandlerView), "phaseSleep"), slept/50
	t.Logf("%v asleep, by its own clock %v; %v stalled", got, slept, rep.Process.Stalled)
	if got > slept+margin || got < slept-margin-rep.Process.Stalled {
		t.Error("the time asleep is wrong")
	}

	stop()
	proftest.Eventually(t, "its memory is free", func() bool { return statusOf(rig).Figures["timeline_memory_bytes"] == 0 })
	t.Logf("when quiet again, the heap is %.1f MiB larger than before", (liveHeap()-before)/mib)
}
