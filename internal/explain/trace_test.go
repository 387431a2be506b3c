package explain_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

const us = time.Microsecond

// trace is a recording that is written by hand, with times since the request's start.
type trace struct {
	evidence.Generation
	events map[uint64][]evidence.Event
	stacks map[string]uint32
}

func newTrace() *trace {
	return &trace{evidence.Generation{Start: start, Stacks: []report.Stack{nil}}, map[uint64][]evidence.Event{}, map[string]uint32{"": 0}}
}

func (tr *trace) stack(text string) uint32 {
	if _, ok := tr.stacks[text]; !ok {
		tr.stacks[text], tr.Stacks = uint32(len(tr.Stacks)), append(tr.Stacks, calls(text))
	}
	return tr.stacks[text]
}

func (tr *trace) event(goroutine uint64, at time.Duration, state evidence.State, stack string) *trace {
	tr.events[goroutine] = append(tr.events[goroutine], evidence.Event{At: start + at, State: state, Stack: tr.stack(stack)})
	return tr
}

// wait adds a wait that waker ended from wake, after which the goroutine runs.
func (tr *trace) wait(goroutine uint64, from, to time.Duration, reason evidence.Reason, stack string, waker uint64, wake string) *trace {
	tr.events[goroutine] = append(tr.events[goroutine],
		evidence.Event{At: start + from, State: evidence.Blocked, Reason: reason, Stack: tr.stack(stack), Waker: waker, Wake: tr.stack(wake)})
	if reason == evidence.Mutex && waker != 0 {
		tr.Handovers = append(tr.Handovers, evidence.Handover{At: start + to, Woken: goroutine})
	}
	return tr.event(goroutine, to, evidence.Running, "")
}

func (tr *trace) sleep(goroutine uint64, from, to time.Duration, stack string) *trace {
	return tr.wait(goroutine, from, to, evidence.Sleep, stack+asleep, 0, "")
}

// of returns the observation of a request that the trace covers.
func (tr *trace) of(duration time.Duration) *written {
	for _, id := range slices.Sorted(maps.Keys(tr.events)) {
		tr.IDs, tr.First, tr.Events = append(tr.IDs, id), append(tr.First, uint32(len(tr.Events))), append(tr.Events, tr.events[id]...)
	}
	tr.First = append(tr.First, uint32(len(tr.Events)))
	slices.SortFunc(tr.Handovers, func(a, b evidence.Handover) int { return int(a.At - b.At) })
	w := observe()
	w.Facts.Duration = duration
	w.Trace.Recordings = []evidence.Recording{{Range: evidence.Range{From: start, To: start + duration + ms}, Generations: []*evidence.Generation{&tr.Generation}}}
	return w
}

// roundTrips is a request that hands n jobs to a worker that outlives it.
func roundTrips(n int) *written {
	tr := newTrace()
	for i := range n {
		at := time.Duration(i) * 20 * us
		tr.wait(handlerID, at, at+10*us, evidence.ChanReceive, "shop.orders:2 runtime.chanrecv1", 9, "shop.worker:6 runtime.chansend1")
		tr.event(handlerID, at+12*us, evidence.Preempted, "shop.orders:1").event(handlerID, at+13*us, evidence.Running, "")
		tr.wait(9, at+11*us, at+19*us, evidence.ChanReceive, "shop.worker:5 runtime.chanrecv1", handlerID, "shop.orders:1 runtime.chansend1")
	}
	return tr.of(time.Duration(n) * 20 * us)
}

func TestManyRoundTripsAreCountedAndBlameNobody(t *testing.T) {
	rep := build(t, &roundTrips(5000).recording)
	if !strings.Contains(rep.Verdict, "in 5000 waits of about 10 µs") || rep.Culprit != "" || len(rep.Critical) > 1500 || timeIn(rep.Critical, "chanrecv1") != 50*ms {
		t.Errorf("%d intervals, culprit %q: %s", len(rep.Critical), rep.Culprit, rep.Verdict)
	}
}

// BenchmarkRoundTrips shows that a report's time is near linear in its input.
func BenchmarkRoundTrips(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		w := roundTrips(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				explain.Build(&w.Observation)
			}
		})
	}
}

func TestVerdictCountsWaits(t *testing.T) {
	naps := func(lengths ...int) *written {
		tr, at := newTrace(), time.Duration(0)
		for _, n := range lengths {
			tr.sleep(handlerID, at, at+time.Duration(n)*ms, "shop.orders:1")
			at += time.Duration(n)*ms + 10*us
		}
		return tr.of(at)
	}
	sampledFirst := func(millis int, w *written) *written {
		w.Start, w.Facts.Duration = start-time.Duration(millis)*ms, w.Facts.Duration+time.Duration(millis)*ms
		w.Samples = []evidence.Sample{{Range: between(-millis, 0), Goroutines: []evidence.Goroutine{blocked("shop.orders:1" + asleep)}}}
		return w
	}
	const sleeping = " sleeping at :1 (orders)"
	verdicts(t, map[string]*written{
		"10.0 s of 10.0 s" + sleeping + ", in one wait":                       naps(1, 10000),
		"10.0 s of 10.0 s" + sleeping + ", in 100 waits of about 100 ms":      naps(slices.Repeat([]int{100}, 100)...),
		"1.0 s of 1.0 s" + sleeping + ", in 2 waits, one of them 800 ms":      naps(200, 800),
		"1.0 s of 1.0 s" + sleeping + ", with one wait of at least 500 ms":    sampledFirst(500, naps(500)),
		"1.0 s of 1.0 s" + sleeping:                                           sampledFirst(700, naps(300)),
		"1.0 s of 1.0 s" + sleeping + ", in at least 2 waits of about 250 ms": sampledFirst(500, naps(250, 250)),
	})
}

func TestCulpritByTrace(t *testing.T) {
	const (
		lock, unlock = "shop.orders:1" + inMutex, " sync.(*Mutex).Unlock"
		second       = time.Second
	)
	queued := func(waker uint64, wake string) *trace {
		return newTrace().wait(handlerID, 0, second, evidence.Mutex, lock, waker, wake+unlock)
	}
	owned := func(tr *trace) *trace {
		tr.Owners = []evidence.Owner{{Goroutine: 9, Range: between(-100, 2000), ID: "id9", Name: "GET /export"}}
		return tr
	}
	worker := func() *trace {
		return newTrace().wait(handlerID, 0, second, evidence.ChanReceive, "shop.orders:1 runtime.chanrecv1", 9, "shop.worker:6 runtime.chansend1").sleep(9, 0, second-us, "shop.worker:5")
	}
	checkBlame(t, map[string]blameCase{
		"a request": {owned(queued(9, "shop.export:3").sleep(9, 0, second-us, "shop.export:2")).of(second),
			"GET /export in export", "held by GET /export id9 in export, which is sleeping at :2"},
		"not one who passed it on": {queued(8, "shop.orders:3").wait(8, 0, second-10*us, evidence.Mutex, lock, 9, "shop.job:3"+unlock).sleep(9, 0, second-20*us, "shop.job:2").of(second),
			"job", "held by goroutine 9 in job, which is sleeping at :2"},
		"not one who came by after other work": {queued(8, "shop.serve:1 shop.orders:3").sleep(8, 0, second-10*us, "shop.serve:1 shop.other:2").of(second), "", ""},
		"behind a newcomer that never queued": {
			queued(8, "shop.serve:1 shop.orders:3").sleep(8, 0, second-10*us, "shop.serve:1 shop.other:2").
				wait(6, 0, second-20*us, evidence.Mutex, lock, 9, "shop.job:3"+unlock).sleep(9, 0, second-30*us, "shop.job:2").of(second),
			"job", "held by goroutine 9 in job, which is sleeping at :2"},
		"a worker may be doing the request's job": {worker().of(second), "", "held up by goroutine 9 in worker, which is sleeping at :5"},
		"unless it is another request":            {owned(worker()).of(second), "GET /export in worker", "held by GET /export id9 in worker, which is sleeping at :5"},
	})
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
