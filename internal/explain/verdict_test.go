package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestCollectorAsCulprit(t *testing.T) {
	under := func(m evidence.Memory, collecting, computing int) *written {
		w := observe().then(collecting, handler(report.GC, "shop.orders:1")).then(computing, running("shop.orders:1")).then(1000-collecting-computing, blocked("shop.orders:1"+asleep))
		w.Samples, w.Process.Memory = slices.DeleteFunc(w.Samples, func(s evidence.Sample) bool { return s.Duration() == 0 }), m
		return w
	}
	limit := evidence.Memory{Limit: 130 << 20, Live: 128 << 20, AtLimit: true, Collector: 0.5}
	easy, roomy := limit, limit
	easy.Collector, roomy.AtLimit = 0.2, false
	const figures = " 50% of the CPU time, since the live heap of 128 MiB is at the GOMEMLIMIT of 130 MiB"
	checkBlame(t, map[string]blameCase{
		"at the limit":                   {under(limit, 600, 400), "the garbage collector, at GOMEMLIMIT", "the garbage collector takes" + figures},
		"not seen to assist":             {under(limit, 0, 1000), "probably the garbage collector, at GOMEMLIMIT", "probably slowed by the garbage collector, which takes" + figures},
		"a request that waits":           {under(limit, 200, 200), "", ""},
		"a collector that copes":         {under(easy, 0, 1000), "", ""},
		"with no limit near":             {under(roomy, 600, 400), "the garbage collector", ""},
		"a request that was little seen": {under(limit, 0, 400).earlier(2000), "", "600 ms sleeping at :1 (orders)"},
		"but mostly computing then":      {under(limit, 0, 1000).earlier(2000), "probably the garbage collector, at GOMEMLIMIT", "probably slowed by the garbage collector, which takes" + figures + "; 1.0 s computing on the CPU at :1 (orders)"},
		"one that waits for a CPU":       {under(limit, 0, 0).then(2000, handler(report.Runnable, "shop.orders:1")), "probably the garbage collector, at GOMEMLIMIT", "probably slowed by the garbage collector, which takes" + figures},
		"one that assists much":          {under(easy, 300, 700), "the garbage collector, at GOMEMLIMIT", "the garbage collector takes" + strings.Replace(figures, "50", "20", 1)},
		"less than another cause":        {under(roomy, 400, 600), "", ""},
		"the first of many causes":       {under(roomy, 400, 350).then(300, blocked("shop.orders:2"+asleep)), "", "350 ms computing on the CPU at :1 (orders)"},
		"briefly":                        {under(roomy, 100, 900), "", ""},
	})
}

func TestSlowClientNeedsMostOfTheTime(t *testing.T) {
	for millis, want := range map[int]bool{490: false, 510: true} {
		w := observe().then(millis-100, blocked("shop.home:1 net/http.(*body).Read")).then(1000-millis, running("shop.home:1")).
			then(100, blocked("shop.home:2 net/http.checkConnErrorWriter.Write"))
		if got := build(t, &w.recording).ClientSlow; got != want {
			t.Errorf("%d ms: %v", millis, got)
		}
	}
}

// afterSleeps returns a request that sleeps at a line of its own for each of these times.
func afterSleeps(millis ...int) *written {
	w := observe()
	for i, n := range millis {
		w.then(n, blocked(fmt.Sprint("shop.orders:", 10+i, asleep)))
	}
	return w
}

func TestSecondCauseMayHaveTheCulprit(t *testing.T) {
	pool, full := awaiting(dbPool, "shop.orders:1"+inPool), queue(dbPool, group(4, "a")...)
	const forPool = " ms waiting for a database/sql connection at :1 (orders)"
	checkBlame(t, map[string]blameCase{
		"with a quarter of the time": {afterSleeps(450, 250).then(300, pool).steadily(full), "GET /a in a", "300" + forPool + "; all 4 are " + byA},
		"not with less":              {afterSleeps(450, 175, 175).then(200, pool).steadily(full), "", "200" + forPool},
		"its turns are left out":     {afterSleeps(450, 250).then(300, pool).briefly(queue(dbPool, group(3, "a")...)), "", "300" + forPool},
		"the first cause has one":    {afterSleeps(250).then(450, awaiting(mutexA, lock)).then(300, pool).steadily(full, queue(mutexA, group(1, "job")...)), "probably job", "probably " + byJob + "; 300" + forPool},
	})
}

func TestHoldersAreListedOnlyForCausesThatMatter(t *testing.T) {
	for name, c := range map[string]struct {
		sleeps []int
		wait   int
		want   []string
	}{
		"a tenth":            {[]int{900}, 100, []string{"sleeping at :1"}},
		"a hundredth":        {[]int{945}, 10, nil},
		"the eleventh cause": {slices.Repeat([]int{100}, 10), 90, nil},
	} {
		var got []string
		for _, b := range build(t, &afterSleeps(c.sleeps...).then(c.wait, awaiting(dbPool, "shop.orders:1"+inPool)).steadily(queue(dbPool, group(4, "a")...)).recording).Blames {
			got = append(got, brief(b.Activity))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatElseAVerdictMentions(t *testing.T) {
	verdicts(t, map[string]*written{
		"600 ms of 1.0 s waiting for the network at :1 (orders)":             starved(400),
		"1.0 s of 1.0 s sleeping at :10 (orders)":                            afterSleeps(1000).with(func(o *evidence.Observation) { o.Process.Totals.Throttled = 90 * ms }),
		"1.0 s of 1.0 s stalled: the whole process was stopped or throttled": afterSleeps(1000).with(func(o *evidence.Observation) { o.Process.Stalls = []evidence.Range{between(0, 1000)} }),
	})
}
