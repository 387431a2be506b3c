package explain

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

var someStacks = []report.Stack{{{Func: "a"}}, {{Func: "b"}}, {{Func: "c"}}, {{Func: "d"}}}

// randomIntervals returns n intervals whose lengths span many orders of magnitude.
func randomIntervals(rng *rand.Rand, n int, gapless bool) (intervals []report.Interval) {
	var at time.Duration
	length := func() time.Duration { return 1 + time.Duration(rng.Int64N(1<<rng.IntN(24))) }
	for range n {
		iv := report.Interval{Start: at, Stack: someStacks[rng.IntN(len(someStacks))], State: report.Blocked, Source: report.Exact}
		if !gapless {
			iv.Start, iv.Alike = at+length(), rng.IntN(2)
		}
		iv.End = iv.Start + length()
		intervals, at = append(intervals, iv), iv.End
	}
	return intervals
}

func totals(lanes ...report.Lane) map[string]time.Duration {
	byStack := map[string]time.Duration{}
	for _, lane := range lanes {
		for _, iv := range lane.Intervals {
			byStack[stack.Tip(iv.Stack)] += iv.Duration() * time.Duration(1+iv.Alike)
		}
	}
	return byStack
}

func TestBoundingKeepsEveryTotalToTheNanosecond(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 1))
		handler := randomIntervals(rng, 5000, true)
		lanes := []report.Lane{{Role: report.Handler, Intervals: handler}}
		for i := range rng.IntN(400) {
			lanes = append(lanes, report.Lane{
				Name: fmt.Sprint(rng.IntN(30)), Role: report.Child, ID: uint64(i + 1), Intervals: randomIntervals(rng, 1+rng.IntN(60), false),
			})
		}
		want, wantHandler := totals(lanes...), totals(lanes[0])
		r := &builder{rep: new(report.Report), during: evidence.Range{To: handler[len(handler)-1].End}}
		lanes = r.boundLanes(lanes)

		err := reporttest.Check(&report.Report{
			Summary: report.Summary{ID: "0123456789abcdef", Start: time.Now(), Duration: r.during.To, Verdict: "none", State: report.Done},
			Lanes:   lanes, Critical: lanes[0].Intervals,
		})
		if err != nil || !maps.Equal(totals(lanes...), want) || !maps.Equal(totals(lanes[0]), wantHandler) {
			t.Fatalf("seed %d: totals %v, want %v: %v", seed, totals(lanes...), want, err)
		}
		intervals, separate := 0, 0
		for _, lane := range lanes {
			intervals += len(lane.Intervals)
		}
		for _, iv := range lanes[0].Intervals {
			separate += 1 + iv.Merged
		}
		if len(lanes) > maxLanes || intervals > maxPathIntervals+maxOtherIntervals || separate != len(handler) {
			t.Fatalf("seed %d: %d lanes, %d intervals; the handler's stand for %d", seed, len(lanes), intervals, separate)
		}
	}
}
