package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestThrottledTimeIsNotBlamedOnAFrame(t *testing.T) {
	w := observe().then(600, running("shop.compute:1")).then(400, blocked("shop.wait:1"+asleep))
	w.Process.Stalls = []evidence.Range{between(100, 200)}
	w.Process.Throttles = []evidence.Throttle{{Range: between(-50, 100), CPU: 150 * ms}, {Range: between(100, 900), CPU: 80 * ms}}
	rep := build(t, &w.recording)
	for _, intervals := range [][]report.Interval{rep.Critical, rep.Lanes[0].Intervals} {
		if timeIn(intervals, "compute") != 180*ms || timeIn(intervals, "wait") != 400*ms || rep.Process.Stalled != 420*ms {
			t.Errorf("%v computing, %v stalled", timeIn(intervals, "compute"), rep.Process.Stalled)
		}
	}
}

func TestProcessIsMeasuredFromARecordingThatCoversTheRequest(t *testing.T) {
	tr := newTrace().event(handlerID, 0, evidence.Preempted, "shop.orders:1").event(handlerID, 10*ms, evidence.Assisting, "shop.orders:1").event(handlerID, 20*ms, evidence.Running, "")
	tr.Cycles, tr.Pauses, tr.Assists = []time.Duration{start - 1, start + ms}, []evidence.Range{between(50, 55)}, []evidence.Range{between(10, 20)}
	for i := range time.Duration(1000) {
		tr.Delayed, tr.Delays = append(tr.Delayed, start-5+i), append(tr.Delays, evidence.Delay{At: start + 994 - i, Length: 999 - i})
	}
	w := tr.of(100 * ms)
	w.Process.Totals = report.Process{Estimated: true, GCCycles: 9, Goroutines: 3}
	rep := build(t, &w.recording)
	if want := (report.Process{GCCycles: 1, GCPause: 5 * ms, GCAssist: 10 * ms, SchedDelay: 990, Goroutines: 3}); rep.Process != want || timeIn(rep.Critical, "orders", report.GC) != 15*ms {
		t.Errorf("got %+v, with %v for the collector", rep.Process, timeIn(rep.Critical, "orders", report.GC))
	}
	w.Facts.Duration = 120 * ms
	if rep = build(t, &w.recording); rep.Process != w.Process.Totals || !strings.Contains(rep.Notes[0], "missed 19ms") {
		t.Errorf("got %+v and %q", rep.Process, rep.Notes)
	}
}
