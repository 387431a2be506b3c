package assemble

import (
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

func TestThrottledTimeIsNotBlamedOnAFrame(t *testing.T) {
	lane := []report.Interval{
		{Start: 0, End: 600, Stack: report.Stack{{Func: "compute"}}, State: report.Running, Source: report.Tick},
		{Start: 600, End: 1000, Stack: report.Stack{{Func: "wait"}}, State: report.Blocked, Source: report.Tick},
	}
	rep := &report.Report{
		Summary: report.Summary{ID: "0123456789abcdef", Start: time.Now(), Duration: 1000, Verdict: "-", State: report.Done},
		Lanes:   []report.Lane{{Role: report.Handler, Intervals: lane}}, Critical: slices.Clone(lane),
	}
	Stall(rep, 100, 200)
	Throttle(rep, -50, 100, 150) // enough CPU for all that ran
	Throttle(rep, 100, 900, 80)
	if err := reporttest.Check(rep); err != nil {
		t.Fatal(err)
	}
	want := map[string]int64{"compute": 180, "wait": 400, report.StalledFrame: 420}
	for _, view := range []report.View{report.HandlerView, report.CriticalView} {
		for _, s := range rep.Profile(view).Samples {
			if s.Value != want[s.Stack[0].Func] || rep.Process.Stalled != 420 {
				t.Errorf("%s: %s has %d, with %d stalled", view, s.Stack[0].Func, s.Value, rep.Process.Stalled)
			}
		}
	}
}
