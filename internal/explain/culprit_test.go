package explain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

var (
	mutexA    = evidence.Lock{Kind: evidence.MutexLock, Addr: 0xa}
	mutexB    = evidence.Lock{Kind: evidence.MutexLock, Addr: 0xb}
	dbPool    = evidence.Lock{Kind: evidence.SQLPool, Addr: 0xd, Units: 4}
	bigPool   = evidence.Lock{Kind: evidence.SQLPool, Addr: 0xe, Units: 10}
	openPool  = evidence.Lock{Kind: evidence.SQLPool, Addr: 0xf} // of unknown size
	semaphore = evidence.Lock{Kind: evidence.ChannelLock, Addr: 0xc, Units: 1}
	cpus      = evidence.Lock{Kind: evidence.CPUs, Units: 2}
)

func forMutex() *written { return observe().then(1000, awaiting(mutexA, "shop.orders:1"+inMutex)) }
func forLock(lock evidence.Lock) *written {
	return observe().then(1000, awaiting(lock, "shop.orders:1"+inPool))
}

func starved(millis int) *written {
	return observe().then(millis, handler(report.Runnable, "shop.orders:1")).then(1000-millis, blocked("shop.orders:1 net.(*conn).Read"))
}

func forPool() *written { return forLock(dbPool) }

// What a verdict says of the holders from group.
const (
	byA      = "held by GET /a in a, which is sleeping at :1"
	byJob    = "held by goroutine 100 in job, which is sleeping at :1"
	byJobs   = "held by goroutines in job, which is sleeping at :1"
	turnsOfA = "the requests take turns, each mostly sleeping at :1 (a)"
)

type blameCase struct {
	*written
	culprit string // with "probably " before it, if it is only that
	clause  string // of the verdict, after the cause
}

func checkBlame(t *testing.T, cases map[string]blameCase) {
	t.Helper()
	for name, c := range cases {
		rep := build(t, &c.recording)
		culprit := brief(rep.Culprit)
		if rep.CulpritProbable {
			culprit = "probably " + culprit
		}
		if _, clause, _ := strings.Cut(brief(rep.Verdict), "; "); culprit != c.culprit || clause != c.clause {
			t.Errorf("%s:\ngot  %q: %s\nwant %q: %s", name, culprit, clause, c.culprit, c.clause)
		}
	}
}

func TestCandidatesAreNamedInTheDetail(t *testing.T) {
	rep := build(t, &forPool().steadily(queue(dbPool, append(several(2, "GET /a", "shop.a:1"+inDriver), several(2, "GET /bb", "shop.b:1"+inDriver)...)...)).recording)
	if len(rep.Notes) != 1 || !strings.HasSuffix(rep.Notes[0], "Candidates: GET /a in shop.a; GET /bb in shop.b.") || len(rep.Blames) > 0 {
		t.Errorf("notes %q, holders %v", rep.Notes, rep.Blames)
	}
}

func TestWhenAHolderIsToBlame(t *testing.T) {
	ended := func(h evidence.Holder) evidence.Holder { h.Ended = start + 900*ms; return h }
	inQueue := func(lock evidence.Lock, wait string) *written {
		return observe().then(1000, awaiting(lock, "shop.orders:1"+wait)).steadily(queue(lock, occupant(9, "GET /a", "shop.orders:1"+wait)))
	}
	const turns, taken = "the requests take turns", ", taken at :23 (take)"
	checkBlame(t, map[string]blameCase{
		"the most, but less than half":        {forLock(bigPool).steadily(queue(bigPool, slices.Concat(group(4, "a"), group(2, "b"))...)), "", ""},
		"too few are known to speak of turns": {waited(4, "", holds("GET /a", 1, ms)), "", ""},
		"long turns, as the request's own is": {
			forPool().then(600, blocked("shop.a:1"+asleep)).steadily(queue(dbPool, slices.Concat(group(2, "a"), group(2, "b"))...)), "", turnsOfA},
		"two leaks take no turns":                         {waited(4, "", ended(holds("GET /a", 2, 100*ms)), ended(holds("GET /b", 2, 100*ms))), "", ""},
		"a leak of the same route":                        {waited(1, "", ended(holds("GET /orders", 1, 200*ms))), "GET /orders in take", "held by GET /orders, which ended 100 ms ago" + taken},
		"many holds of the same route":                    {waited(4, "", holds("GET /orders", 3.9, 20*ms)), "", turns},
		"or longer ones":                                  {waited(4, "", holds("GET /orders", 3, 500*ms)), "", turns},
		"as long, of another route":                       {waited(4, "", holds("GET /a", 3, 500*ms)), "GET /a in take", "3 of 4 are held by GET /a" + taken},
		"waiting for a mutex at the same line is no turn": {inQueue(mutexA, inMutex), "probably GET /a in orders", "probably held by GET /a id9 in orders, which is waiting for a mutex at :1"},
		"nor for a channel":                               {inQueue(semaphore, inChan), "probably GET /a in orders", "probably held by GET /a id9 in orders, which is waiting on a channel at :1"},
	})
}

func TestCensusAndTraceTogether(t *testing.T) {
	// By the trace, goroutine 9 ends the wait, having slept at job:2.
	handed := func(lock evidence.Lock, reason evidence.Reason, wait string, millis int) *written {
		d, g := time.Duration(millis)*ms, awaiting(lock, "shop.orders:1"+wait)
		w := newTrace().wait(handlerID, 0, d, reason, "shop.orders:1"+wait, 9, "shop.job:3"+unlock).sleep(9, 0, d-us, "shop.job:2").of(d)
		return w.sampled(0, millis, g).earlier(1000-millis, g)
	}
	mutex := func(millis int) *written { return handed(mutexA, evidence.Mutex, inMutex, millis) }
	same, other := took(occupant(9, "", "shop.job:5"+asleep), "shop.job:1"), occupant(8, "", "shop.other:1"+asleep)
	const traced = "held by goroutine 9 in job, which is sleeping at :2"
	checkBlame(t, map[string]blameCase{
		"both agree":                          {mutex(900).steadily(queue(mutexA, same)), "job", "held by goroutine 9 in job, which is sleeping at :5"},
		"only the trace saw what it does":     {mutex(900).steadily(queue(mutexA, occupant(9, "", ""))), "job", traced},
		"the trace saw another":               {mutex(900).steadily(queue(mutexA, other)), "job", traced},
		"but little of the wait":              {mutex(100).steadily(queue(mutexA, other)), "probably other", "probably held by goroutine 8 in other, which is sleeping at :1"},
		"which is still more than the census": {mutex(100).steadily(queue(mutexA, changed(same, unsure), changed(other, unsure))), "probably job", "probably " + traced},
		"the census saw a deadlock": {mutex(900).steadily(queue(mutexA, changed(other, func(o *evidence.Occupant) { o.Awaits = mutexA }))),
			"probably other", "probably a deadlock: held by other, which is sleeping at :1"},
		"or a whole pool": {handed(dbPool, evidence.Select, inPool, 900).steadily(queue(dbPool, group(4, "a")...)), "GET /a in a", "all 4 are " + byA},
		"or that a channel was taken, and not served": {handed(semaphore, evidence.ChanReceive, inChan, 900).steadily(queue(semaphore, same)), "job", "held by goroutine 9 in job, which is sleeping at :5"},
	})
}
