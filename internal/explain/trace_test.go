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

// preempt adds a sample of a running goroutine's work.
func (tr *trace) preempt(goroutine uint64, at time.Duration, stack string) *trace {
	return tr.event(goroutine, at, evidence.Preempted, stack).event(goroutine, at+1, evidence.Running, "")
}

func (tr *trace) exit(goroutine uint64, at time.Duration) *trace {
	return tr.event(goroutine, at, evidence.Gone, "")
}

// born adds a birth. They must come in order of both goroutine and parent.
func (tr *trace) born(goroutine, parent uint64, at time.Duration) *trace {
	tr.ByParent, tr.Births = append(tr.ByParent, int32(len(tr.Births))), append(tr.Births, evidence.Birth{Goroutine: goroutine, Parent: parent, At: start + at})
	return tr
}

func (tr *trace) owned(goroutine uint64, id, name string) *trace {
	tr.Owners = append(tr.Owners, evidence.Owner{Goroutine: goroutine, Range: between(-100, 2000), ID: id, Name: name})
	return tr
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

func TestNoteSaysWhatTheRecorderMissed(t *testing.T) {
	traced := func() *written {
		return afterSleeps(1000).with(func(o *evidence.Observation) { o.Trace = newTrace().of(second).Trace })
	}
	because := func(o *evidence.Observation) { o.Trace.Missing = "it was busy" }
	checkStories(t, func(rep *report.Report) string { return strings.Join(rep.Notes, " ") }, map[string]storyCase{
		"all":               {afterSleeps(1000).with(because), "The recorder did not run, so times come from samples: it was busy."},
		"nothing":           {traced().with(because), ""},
		"the start":         {traced().earlier(200), "The recorder began 200ms into the request; the time before comes from samples."},
		"for a known cause": {traced().earlier(200).with(because), "The recorder missed 200ms of the request, which comes from samples: it was busy."},
	})
}

func TestSystemCallIsNamed(t *testing.T) {
	for stack, want := range map[string]string{
		"syscall.Fsync syscall.Syscall": "Fsync", "shop._Cfunc_f": "cgo", "shop._C2func_f": "cgo", "runtime.cgocall": "cgo",
	} {
		w := newTrace().event(handlerID, 0, evidence.Syscall, "shop.orders:1 "+stack).of(second)
		if got := build(t, &w.recording).Critical[0].Reason; got != want {
			t.Errorf("%s: got %q, want %q", stack, got, want)
		}
	}
}

func TestSamplesFillInWhatATraceLacks(t *testing.T) {
	const call = "shop.orders:1 runtime.cgocall"
	in := func(stack string, g evidence.Goroutine) *written {
		return newTrace().event(handlerID, 0, evidence.Syscall, stack).of(second).sampled(400, 500, g)
	}
	checkStories(t, func(rep *report.Report) string { return story(rep.Lanes[0].Intervals) }, map[string]storyCase{
		"a stack":                      {in("", blocked("shop.a:1"+asleep)), "[unobserved] 400, a 100, [unobserved] 500"},
		"native code, a little beyond": {in(call, running(call+" deflate@libz")), "orders 350, orders>deflate 200, orders 450"},
		"not in a system call":         {in("shop.orders:1 runtime.read", running(call+" deflate@libz")), "orders 1000"},
		"nor of another call":          {in(call, running("shop.a:1 runtime.cgocall deflate@libz")), "orders 1000"},
		"nor of another thread":        {in(call, thread(1, running(call+" deflate@libz"))), "orders 1000"},
		"nor Go code":                  {in(call, running("shop.orders:1 shop.a:1")), "orders 1000"},
	})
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
