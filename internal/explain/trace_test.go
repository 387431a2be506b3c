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
