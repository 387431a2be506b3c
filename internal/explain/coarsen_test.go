package explain

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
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

// spelled returns an interval of 10 ns for each letter.
func spelled(letters string) (intervals []report.Interval) {
	for i, letter := range letters {
		intervals = append(intervals, report.Interval{Start: time.Duration(10 * i), End: time.Duration(10*i + 10), Stack: someStacks[letter-'a']})
	}
	return intervals
}

func TestCoarseningMergesNoMoreThanItMust(t *testing.T) {
	for _, c := range []struct {
		letters string
		limit   int
		want    string
	}{
		{"aabb", 4, "aabb"},
		{"ababcdcdabab", 6, "abcdab"},
		{"aaabbbcccddd", 4, "abcd"},
		{"abcdabcd", 2, "abcd"},
	} {
		got := ""
		for _, iv := range coarsen(spelled(c.letters), c.limit) {
			got += stack.Tip(iv.Stack)
		}
		if got != c.want {
			t.Errorf("%s in %d: got %s, want %s", c.letters, c.limit, got, c.want)
		}
	}

	lanes := (&builder{}).boundLanes([]report.Lane{{}, {Intervals: spelled(strings.Repeat("ab", maxOtherIntervals))}})
	if n := len(lanes[1].Intervals); n != maxOtherIntervals {
		t.Errorf("a lone lane keeps %d intervals", n)
	}
}

func TestWhichLanesAreFolded(t *testing.T) {
	var lanes []report.Lane
	add := func(n int, name string, role report.Role, letters string) {
		for range n {
			lanes = append(lanes, report.Lane{Name: name, Role: role, ID: uint64(len(lanes) + 1), Intervals: spelled(letters)})
		}
	}
	add(1, "critical", report.Child, "a")
	add(1, "lone", report.Child, "a")
	add(2, "thread", report.Thread, "a")
	add(2, "pair", report.Child, "a")
	add(2, "pair", report.Attached, "a")
	for i := range 14 {
		add(1, fmt.Sprint("rare", i), report.Child, "a")
	}
	add(80, "long", report.Child, "ab")
	b := &builder{rep: new(report.Report), during: evidence.Range{To: 20}, members: map[uint64]*member{1: {critical: true}, 2: {}}}
	var got []string
	for _, lane := range b.foldLanes(lanes) {
		if lane.Name != "long" && !strings.HasPrefix(lane.Name, "rare") {
			got = append(got, fmt.Sprint(lane.Name, " ", lane.ID))
		} else if lane.ID == 0 {
			t.Errorf("%s is folded", lane.Name)
		}
	}
	if want := []string{"critical 1", "thread 3", "thread 4", "lone 2", "pair 0", "pair 0", "other goroutines 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFoldIsAsWideAsItsTimeNeeds(t *testing.T) {
	lanes := slices.Repeat([]report.Lane{{Intervals: spelled("aaaa")}}, 11)
	lanes = append(lanes, report.Lane{Intervals: spelled("b")}, report.Lane{Intervals: spelled("cc")})
	var got []string
	for _, iv := range fold(lanes).Intervals {
		got = append(got, fmt.Sprint(stack.Tip(iv.Stack), " ", int(iv.Duration()), "×", 1+iv.Alike))
	}
	if want := []string{"a 32×13", "a 1×24", "b 1×10", "c 1×20"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
