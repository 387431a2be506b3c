package flight

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof/report"
)

// blockingCall spends d in a system call, which a trace shows as it shows a call to C.
func blockingCall(d time.Duration) {
	left := syscall.NsecToTimespec(int64(d))
	for err := error(syscall.EINTR); err != nil; {
		err = syscall.Nanosleep(&left, &left)
	}
}

func TestCallToCKeepsTheNativeStacksOfTicks(t *testing.T) {
	h := recordingHarness(t)
	s := request(func() { blockingCall(80 * ms) })
	exact := h.report(s)
	call := slices.MaxFunc(exact.Critical, func(a, b report.Interval) int { return int(a.Duration() - b.Duration()) })
	if call.State != report.Syscall || call.Reason == "" {
		t.Fatalf("want a system call: %s", describe(exact))
	}

	rep := unobserved(s)
	inC := report.Interval{End: rep.Duration, State: report.Running, Source: report.Tick,
		Stack: append(slices.Clip(call.Stack), &report.Frame{Func: "sqlite3_step", Module: "libsqlite3.so"})}
	worker := report.Interval{End: rep.Duration, State: report.Running, Source: report.Tick, Stack: report.Stack{{Func: "sorter", Module: "libsqlite3.so"}}}
	waiting := worker
	waiting.Stack, waiting.Source = slices.Concat(inC.Stack, worker.Stack), report.Inferred
	rep.Lanes[0].Intervals, rep.Critical = []report.Interval{inC}, []report.Interval{waiting}
	rep.Lanes = append(rep.Lanes, report.Lane{Name: "worker", Role: report.Thread, Intervals: []report.Interval{worker}})
	h.refine(s, rep)

	if got := timeIn(rep.Lanes[0].Intervals, "sqlite3_step", report.Running); got < call.Duration() || got == rep.Duration {
		t.Errorf("%v in C, of a call of %v", got, call.Duration())
	}
	if got := timeIn(rep.Critical, "sorter"); got < call.Duration() || len(rep.Lanes) != 2 {
		t.Errorf("the thread is lost: %s", describe(rep))
	}
}
