package explain_test

import (
	"testing"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestVerdictFromSamples(t *testing.T) {
	const home = "shop.home:1"
	verdicts(t, map[string]*written{
		"8.9 s of 10.2 s waiting for a database/sql connection at :1 (home)": observe().then(8900, blocked(home+inPool)).then(1300, running(home)),
		"1.0 s of 1.2 s not observed; 200 ms sleeping at :1 (home)":          observe().then(1000).then(200, blocked(home+asleep)),
		"1.0 s of 1.0 s not observed: no sample saw its handler":             observe().then(1000),
		"400 ms of 1.0 s sleeping at :1 (home); 350 ms sleeping at :2 (home)": observe().then(400, blocked(home+asleep)).
			then(350, blocked("shop.home:2"+asleep)).then(250, running(home)),
		"600 ms of 1.0 s computing on the CPU at :2 (home)": observe().then(200, running(home)).then(400, running("shop.home:2")).then(400, blocked(home+asleep)),
		"600 ms of 1.0 s waiting for a CPU at :5 (other)": observe().then(200, handler(report.Runnable, home)).
			then(400, handler(report.Runnable, "shop.other:5")).then(400, blocked(home+asleep)),
		"750 ms of 1.0 s waiting for a CPU at :1 (home)": observe().then(1000, running(home)).with(func(o *evidence.Observation) { o.Samples[0].Starved = 0.75 }),

		// Children.
		"500 ms of 500 ms sleeping at :9 (fetch), on its goroutine in advice → fetch": observe().
			then(400, blocked(home+inGroup), child(blocked("shop.avatar:3 shop.fetch:8"+asleep)), child(blocked("shop.advice:4 shop.fetch:9"+asleep))).
			then(100, blocked(home+inGroup), child(blocked("shop.advice:4 shop.fetch:9"+asleep))),
		"300 ms of 400 ms sleeping at :3 (a)": observe().then(400, blocked(home+" runtime.selectgo"),
			evidence.Goroutine{Stack: calls("shop.a:3" + asleep), State: report.Blocked, Role: report.Child, Count: 3}, child(blocked("shop.b:4"+inHTTP))),
		"400 ms of 400 ms sleeping at :4 (worker)": observe().then(400, blocked(home+" runtime.chanrecv1"),
			child(blocked("shop.relay:3 runtime.chanrecv1")), child(blocked("shop.worker:4"+asleep))),
		"400 ms of 400 ms waiting on a channel at :4 (worker)": observe().then(400, blocked(home+" runtime.chanrecv1"),
			child(blocked("shop.relay:3"+inGroup)), child(blocked("shop.worker:4 runtime.chanrecv1"))),
		"400 ms of 400 ms waiting for a mutex at :1 (home)":               observe().then(400, blocked(home+inMutex), child(blocked("shop.worker:4"+asleep))),
		"400 ms of 400 ms waiting for an outgoing HTTP call at :1 (home)": observe().then(400, blocked(home+inHTTP), child(blocked("shop.worker:4"+asleep))),
		"400 ms of 400 ms waiting for a free stream, with its call not yet sent, at :1 (home)": observe().then(400, blocked(home+inHTTP),
			child(blocked("net/http.(*http2ClientConn).awaitOpenSlotForStreamLocked sync.(*Cond).Wait"))),

		// The process.
		"600 ms of 1.0 s stalled: the whole process was stopped or throttled; 400 ms computing on the CPU at :1 (home)": observe().then(1000, running(home)).
			with(func(o *evidence.Observation) { o.Process.Stalls = []evidence.Range{between(100, 700)} }),
		"500 ms of 1.0 s sleeping at :1 (home); the cgroup's CPU quota was throttling the process": observe().then(500, running(home)).then(500, blocked(home+asleep)).
			with(func(o *evidence.Observation) {
				o.Process.Totals.Throttled, o.Process.Throttles = 100*ms, []evidence.Throttle{{Range: between(0, 900), CPU: 400 * ms}}
			}),
	})
}

func TestRunningWithoutAStackBorrowsOnlyFromTheSameSpellOfWork(t *testing.T) {
	unread, sleep := running(""), blocked("shop.home:1"+asleep)
	rep := build(t, &observe().then(10, unread).then(10, running("shop.parse:1")).then(20, unread).then(30, unread).then(10, running("shop.render:1")).
		then(90, sleep).then(40, unread).then(110, sleep).then(70, unread).recording)
	for function, want := range map[string]int{"parse": 40, "render": 80, "time.Sleep": 200, report.UnsampledFrame: 70} {
		if got := timeIn(rep.Critical, function); got.Milliseconds() != int64(want) {
			t.Errorf("%s has %v, want %d ms", function, got, want)
		}
	}

	nextPhase := unread
	nextPhase.Phase = "render"
	if rep = build(t, &observe().then(10, running("shop.parse:1")).then(20, nextPhase).recording); timeIn(rep.Critical, "parse") != 10*ms {
		t.Errorf("parse has %v, some of it in another phase", timeIn(rep.Critical, "parse"))
	}

	worker := func(id uint64, stack string) evidence.Goroutine { g := child(running(stack)); g.ID = id; return g }
	rep = build(t, &observe().then(10, sleep, worker(1, "shop.a:1"), worker(2, "shop.b:1")).then(50, sleep, worker(2, "")).recording)
	if all := allIntervals(rep); timeIn(all, "shop.a") != 10*ms || timeIn(all, "shop.b") != 60*ms {
		t.Errorf("the children have %v and %v", timeIn(all, "shop.a"), timeIn(all, "shop.b"))
	}
}

func TestWhoseWorkStandsInForAMissingStack(t *testing.T) {
	nap, unread, numbered := blocked("shop.home:1"+asleep), running(""), child(running(""))
	numbered.ID = 1
	checkStories(t, func(rep *report.Report) string { return story(allIntervals(rep)) }, map[string]storyCase{
		"a callback from C, even if it waits": {observe().then(10, blocked("shop.home:1 runtime.cgocallback shop.a:1"+asleep)).then(10, unread), "home>a 20"},
		"not a child's for the handler":       {observe().then(10, nap, child(running("shop.a:1"))).then(10, unread), "home 10, [unsampled] 10, a 10"},
		"nor a thread's for a goroutine":      {observe().then(10, nap, thread(1, running("spin@libz"))).then(10, nap, numbered), "home 20, spin 10, [unsampled] 10"},
		"nobody's for a child with no id":     {observe().then(10, nap, child(unread)), "home 10, [unsampled] 10"},
		"and no child is the handler":         {observe().then(10, napping("a")), "[unobserved] 10, a 10"},
	})
}

func TestOnlyRunningGoCodeIsStarved(t *testing.T) {
	for _, g := range []evidence.Goroutine{blocked("shop.home:1" + asleep), running("shop.home:1 deflate@libz")} {
		w := observe().then(100, g)
		w.Samples[0].Starved = 0.5
		if got := build(t, &w.recording).Critical; len(got) != 1 || got[0].State != g.State {
			t.Errorf("%+v", got)
		}
	}
}

func TestInstantSharesOneSampleAmongTheChildren(t *testing.T) {
	s := evidence.Sample{Range: evidence.Range{To: 100}, Goroutines: []evidence.Goroutine{
		blocked("shop.home:1" + inGroup), child(blocked("shop.a:1" + asleep)), child(running("shop.b:1")),
	}}
	if got := explain.Instant(s, nil); len(got) != 2 || got[0].Value != 50 || len(got[0].Stack) != 4 || len(got[1].Stack) != 3 {
		t.Errorf("%+v", got)
	}
}
