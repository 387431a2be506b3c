package flight

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

func fastChild(d time.Duration) { nap(d) }
func slowChild(d time.Duration) { nap(d) }

func fanOut(children ...func()) {
	var wg sync.WaitGroup
	for _, child := range children {
		wg.Go(child)
	}
	wg.Wait()
}

func TestCriticalPathFollowsWakeUpsThroughSeveralLevels(t *testing.T) {
	fast := func() { fastChild(20 * ms) }
	rep := recordingHarness(t).profile(func() {
		fanOut(fast, fast, func() {
			result := make(chan int)
			go func() {
				fanOut(fast, func() { slowChild(200 * ms) })
				result <- 1
			}()
			<-result
		})
	})
	if got := timeIn(rep.Critical, "slowChild"); got < 200*ms || timeIn(rep.Critical, "fastChild") > 0 || len(rep.Lanes) != 7 {
		t.Fatalf("%v in the slow child: %s", got, describe(rep))
	}
	longest := slices.MaxFunc(rep.Critical, func(a, b report.Interval) int { return int(a.Duration() - b.Duration()) })
	if path := names(longest.Stack); strings.Count(path, "WaitGroup).Wait") != 2 || strings.Count(path, "chanrecv") != 1 || longest.Source != report.Exact {
		t.Errorf("the path is %s (%s)", path, longest.Source)
	}
}

func TestChildrenThatTakeTurnsShowTheirQueueOnce(t *testing.T) {
	turn := make(chan int, 1)
	child := func() {
		turn <- 1
		slowChild(5 * ms)
		<-turn
	}
	rep := recordingHarness(t).profile(func() { fanOut(slices.Repeat([]func(){child}, 30)...) })
	if got := timeIn(rep.Critical, "slowChild"); got < 29*5*ms {
		t.Errorf("%v in the children: %s", got, describe(rep))
	}
	for _, iv := range rep.Critical {
		if path := names(iv.Stack); strings.Count(path, "chansend") > 2 {
			t.Fatalf("the path is %s", path)
		}
	}
}

func waitForSignal(c chan int) { <-c }

// ticksOf returns a report in which ticks saw the handler wait for alike children.
func ticksOf(s Subject, handler, child report.Stack, children int) *report.Report {
	rep := unobserved(s)
	seen := func(stack report.Stack, source report.Source, alike int) []report.Interval {
		return []report.Interval{{End: rep.Duration, Stack: stack, State: report.Blocked, Source: source, Alike: alike}}
	}
	rep.Lanes[0].Intervals, rep.Critical = seen(handler, report.Tick, 0), seen(slices.Concat(handler, child), report.Inferred, 0)
	rep.Lanes = append(rep.Lanes, report.Lane{Name: child[0].Func, Role: report.Child, Intervals: seen(child, report.Tick, children-1)})
	return rep
}

func TestChildrenOlderThanTheRecordingAreCountedOnce(t *testing.T) {
	const children = 5
	h := newHarness(t, Config{}, realFlight)
	signal, subject := make(chan int), make(chan Subject)
	go func() {
		subject <- request(func() { fanOut(slices.Repeat([]func(){func() { waitForSignal(signal) }}, children)...) })
	}()
	handler, child := stackIn("WaitGroup).Wait"), stackIn("waitForSignal")
	time.Sleep(30 * ms)
	h.begin()
	time.Sleep(100 * ms)
	close(signal)
	s := <-subject
	rep := h.refine(s, ticksOf(s, handler, child, children))

	if len(rep.Lanes) != 3 || rep.Lanes[0].Intervals[0].Source != report.Tick || !strings.Contains(rep.Notes[0], "The timeline began") {
		t.Fatalf("want ticks at first, then the child that ended the wait apart from the others: %s", describe(rep))
	}
	if got, want := timeIn(allIntervals(rep), "waitForSignal"), children*rep.Duration; got > want || got < want*9/10 {
		t.Errorf("the children waited %v, want %v", got, want)
	}
	exact := slices.DeleteFunc(slices.Clone(rep.Critical), func(iv report.Interval) bool { return iv.Source != report.Exact })
	if timeIn(exact, "waitForSignal") < 100*ms {
		t.Errorf("the wait was not followed: %s", describe(rep))
	}
}

func TestChildThatTheClocksPutBeforeItsRequestIsFollowed(t *testing.T) {
	h := recordingHarness(t)
	var born, known clock.Time
	var s Subject
	h.eventually("a start that nothing interrupted", func() bool {
		s = request(func() {
			var wg sync.WaitGroup
			born = clock.Now()
			wg.Go(func() { slowChild(20 * ms) })
			known = clock.Now()
			wg.Wait()
		})
		return known-born < 50*time.Microsecond
	})
	s.Start = known + 100*time.Microsecond
	if rep := h.report(s); timeIn(rep.Critical, "slowChild") < 19*ms {
		t.Error(describe(rep))
	}
}

func TestLoneChildOlderThanTheRecordingHasOneLane(t *testing.T) {
	h := newHarness(t, Config{}, realFlight)
	signal, subject := make(chan int), make(chan Subject)
	go func() { subject <- request(func() { fanOut(func() { waitForSignal(signal) }) }) }()
	handler, child := stackIn("WaitGroup).Wait"), stackIn("waitForSignal")
	h.begin()
	close(signal)
	s := <-subject
	rep := h.refine(s, ticksOf(s, handler, child, 1))
	if len(rep.Lanes) != 2 || rep.Lanes[1].ID == 0 || rep.Lanes[1].Intervals[0].Source != report.Tick {
		t.Errorf("want ticks and then the timeline in one lane: %+v", rep.Lanes)
	}
}

func TestWaitThatTimesOutKeepsWhatTicksInferred(t *testing.T) {
	h := recordingHarness(t)
	signal, subject := make(chan int), make(chan Subject)
	defer close(signal)
	go func() {
		subject <- request(func() {
			go waitForSignal(signal)
			blockIn(func() { <-time.After(200 * ms) })
		})
	}()
	handler, child := stackIn("blockIn"), stackIn("waitForSignal")
	s := <-subject
	rep := h.refine(s, ticksOf(s, handler, child, 1))
	if timeIn(rep.Critical, "waitForSignal") < 190*ms || len(rep.Lanes) != 2 || rep.Lanes[1].ID == 0 || len(rep.Blames) > 0 {
		t.Error(describe(rep))
	}
}
