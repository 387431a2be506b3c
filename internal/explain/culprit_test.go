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
	mutexA = evidence.Lock{Kind: evidence.MutexLock, Addr: 0xa}
	mutexB = evidence.Lock{Kind: evidence.MutexLock, Addr: 0xb}
	dbPool = evidence.Lock{Kind: evidence.SQLPool, Addr: 0xd, Units: 4}
	cpus   = evidence.Lock{Kind: evidence.CPUs, Units: 2}
)

// occupant has held since before the request. It took its lock in its outermost function.
func occupant(goroutine uint64, request, stack string) evidence.Occupant {
	o := evidence.Occupant{Goroutine: goroutine, Units: 1, Since: start - time.Second, Sure: true, Request: request, Stack: calls(stack), State: report.Blocked}
	if request != "" {
		o.RequestID = "id" + string(rune('0'+goroutine%10))
	}
	return o
}

func took(o evidence.Occupant, stack string) evidence.Occupant {
	o.Taken = calls(stack)
	return o
}

func changed(o evidence.Occupant, change func(*evidence.Occupant)) evidence.Occupant {
	change(&o)
	return o
}

func several(n int, request, stack string) (all []evidence.Occupant) {
	for i := range n {
		all = append(all, occupant(uint64(100+len(request)*10+i), request, stack))
	}
	return all
}

func queue(lock evidence.Lock, holders ...evidence.Occupant) evidence.Queue {
	return evidence.Queue{Lock: lock, Holders: holders, Waiters: map[string]int{"GET /orders": 10}}
}

// counted adds a census every 100 ms of the request, with the queues that each returns.
func (w *written) counted(queues func(i int, at time.Duration) []evidence.Queue) *written {
	for i, at := 0, start+50*ms; at < start+w.Facts.Duration; i, at = i+1, at+100*ms {
		w.Censuses = append(w.Censuses, &evidence.Census{At: at, Queues: queues(i, at)})
	}
	return w
}

func (w *written) steadily(queues ...evidence.Queue) *written {
	return w.counted(func(int, time.Duration) []evidence.Queue { return queues })
}

// inTurns has a new holder of the mutex in each census, from the names in turn.
func (w *written) inTurns(waiters map[string]int, names ...string) *written {
	return w.counted(func(i int, at time.Duration) []evidence.Queue {
		o := took(occupant(uint64(100+i), names[i%len(names)], "shop.audit:5"+inSync), "shop.audit:4")
		o.Since, o.State = at, report.Syscall
		return []evidence.Queue{{Lock: mutexA, Holders: []evidence.Occupant{o}, Waiters: waiters}}
	})
}

func forMutex() *written { return observe().then(1000, awaiting(mutexA, "shop.orders:1"+inMutex)) }
func forPool() *written  { return observe().then(1000, awaiting(dbPool, "shop.orders:1"+inPool)) }

type blameCase struct {
	*written
	culprit string // with "probably " before it, if it is only that
	clause  string // of the verdict, after the cause
}

func checkBlame(t *testing.T, cases map[string]blameCase) {
	t.Helper()
	short := strings.NewReplacer("shop.go", "", "shop.", "")
	for name, c := range cases {
		rep := build(t, &c.recording)
		culprit := short.Replace(rep.Culprit)
		if rep.CulpritProbable {
			culprit = "probably " + culprit
		}
		if _, clause, _ := strings.Cut(short.Replace(rep.Verdict), "; "); culprit != c.culprit || clause != c.clause {
			t.Errorf("%s:\ngot  %q: %s\nwant %q: %s", name, culprit, clause, c.culprit, c.clause)
		}
	}
}

func TestCulpritByCensus(t *testing.T) {
	job := took(occupant(9, "", "shop.loop:1 shop.refresh:5 shop.fetch:8"+inHTTP), "shop.loop:1 shop.refresh:4")
	unsure := func(o *evidence.Occupant) { o.Sure = false }
	exports, fellows := several(4, "GET /export", "shop.export:1 shop.writeCSV:2"+inDriver), several(4, "GET /cart", "shop.cart:1"+inDriver)
	leak := evidence.Occupant{Units: 4, Since: start, Sure: true, Request: "GET /report", Ended: start - 4*time.Minute}
	hashing := several(16, "POST /login", "shop.login:1 shop.hash:2")
	for i := range hashing {
		hashing[i].State = report.Running
	}
	starved := func(millis int) *written {
		return observe().then(millis, handler(report.Runnable, "shop.orders:1")).then(1000-millis, blocked("shop.orders:1 net.(*conn).Read"))
	}
	const turns = "the requests take turns, each mostly syncing a file at :5 (audit)"
	checkBlame(t, map[string]blameCase{
		"a job holds a mutex": {forMutex().steadily(queue(mutexA, job)),
			"probably refresh", "probably held by goroutine 9 in loop → refresh → fetch, which is waiting for an outgoing HTTP call at :8"},
		"another mutex is held":   {forMutex().steadily(queue(mutexB, job)), "", ""},
		"the request only sleeps": {observe().then(1000, blocked("shop.orders:1"+asleep)).steadily(queue(mutexA, job)), "", ""},
		"two lookalikes":          {forMutex().steadily(queue(mutexA, changed(job, unsure), changed(occupant(8, "", "shop.other:1"+asleep), unsure))), "", ""},
		"a lookalike beside the holder": {forMutex().steadily(queue(mutexA, changed(occupant(8, "", "shop.other:1"+asleep), unsure), occupant(9, "", "shop.sure:1"+asleep))),
			"probably sure", "probably held by goroutine 9 in sure, which is sleeping at :1"},
		"a reader, with a writer in the queue": {forMutex().steadily(queue(mutexA, occupant(9, "", "shop.read:1"+asleep), changed(job, func(o *evidence.Occupant) { o.Queued = true }))),
			"probably read", "probably held by goroutine 9 in read, which is sleeping at :1"},
		"through a helper that the victim uses too": {
			observe().then(1000, awaiting(mutexA, "shop.orders:1 shop.withLock:2"+inMutex)).
				steadily(queue(mutexA, took(occupant(9, "", "shop.loop:1 shop.withLock:3 shop.reindex:9"+asleep), "shop.loop:1 shop.withLock:2"))),
			"probably reindex", "probably held by goroutine 9 in loop → withLock → reindex, which is sleeping at :9"},
		"one like request hangs with it": {forMutex().steadily(queue(mutexA, took(occupant(9, "GET /orders", "shop.orders:2"+inHTTP), "shop.orders:1"))),
			"probably GET /orders in orders", "probably held by GET /orders id9 in orders, which is waiting for an outgoing HTTP call at :2"},

		"like requests take turns":    {forMutex().inTurns(map[string]int{"GET /orders": 9}, "GET /orders"), "", turns},
		"two routes take turns":       {forMutex().inTurns(map[string]int{"GET /orders": 5, "PUT /a": 5}, "PUT /a", "GET /orders"), "", turns},
		"a busy route has more turns": {forMutex().inTurns(map[string]int{"GET /orders": 1, "PUT /a": 9}, "PUT /a"), "", turns},
		"a route has longer turns": {forMutex().inTurns(map[string]int{"GET /orders": 9, "PUT /a": 1}, "PUT /a"),
			"probably PUT /a in audit", "probably held by PUT /a in audit, which is syncing a file at :5"},
		"a long turn, as the request's own is": {
			forMutex().then(600, handler(report.Syscall, "shop.audit:5"+inSync)).steadily(queue(mutexA, changed(occupant(9, "PUT /a", "shop.audit:5"+inSync), func(o *evidence.Occupant) { o.State = report.Syscall }))),
			"", turns},

		"a route fills a pool": {forPool().steadily(queue(dbPool, exports...)),
			"GET /export in writeCSV", "all 4 are held by GET /export in export → writeCSV, which is waiting for the database at :2"},
		"beside a fellow victim": {forPool().steadily(queue(dbPool, exports[0], exports[1], exports[2], fellows[0])),
			"GET /export in writeCSV", "3 of 4 are held by GET /export in export → writeCSV, which is waiting for the database at :2"},
		"two routes share it":      {forPool().steadily(queue(dbPool, exports[0], exports[1], fellows[0], fellows[1])), "", ""},
		"most holders are unknown": {forPool().steadily(queue(dbPool, fellows[0])), "", ""},
		"a leak":                   {forPool().steadily(queue(dbPool, leak)), "GET /report", "all 4 are held by GET /report, which ended 4 min ago"},
		"seen only before the wait": {forPool().with(func(o *evidence.Observation) {
			o.Censuses = []*evidence.Census{{At: start - ms, Queues: []evidence.Queue{queue(dbPool, exports...)}}}
		}), "probably GET /export in writeCSV", "probably all 4 are held by GET /export in export → writeCSV, which is waiting for the database at :2"},

		"a route takes the CPUs":        {starved(900).steadily(queue(cpus, hashing...)), "POST /login in hash", "the CPUs are taken by POST /login in hash"},
		"and delays the network poller": {starved(400).steadily(queue(cpus, hashing...)), "POST /login in hash", "the CPUs are taken by POST /login in hash; 600 ms waiting for the network at :1 (orders)"},
		"one goroutine takes one CPU":   {starved(900).steadily(queue(cpus, hashing[0])), "", ""},
		"but is not why it was slow":    {starved(300).steadily(queue(cpus, hashing...)), "", ""},
	})
}

func TestCandidatesAreNamedInTheDetail(t *testing.T) {
	rep := build(t, &forPool().steadily(queue(dbPool, append(several(2, "GET /a", "shop.a:1"+inDriver), several(2, "GET /bb", "shop.b:1"+inDriver)...)...)).recording)
	if len(rep.Notes) != 1 || !strings.HasSuffix(rep.Notes[0], "Candidates: GET /a in shop.a; GET /bb in shop.b.") || len(rep.Blames) > 0 {
		t.Errorf("notes %q, holders %v", rep.Notes, rep.Blames)
	}
}

func TestDeadlock(t *testing.T) {
	awaits := func(lock evidence.Lock, o evidence.Occupant) evidence.Occupant { o.Awaits = lock; return o }
	pay, refund := took(occupant(1, "POST /pay", "shop.pay:2"+inMutex), "shop.pay:1"), took(occupant(2, "", "shop.refund:6"+inMutex), "shop.refund:5")
	reading := mutexA
	reading.Read = true
	twice := several(4, "GET /orders", "shop.orders:2"+inPool)
	for i := range twice {
		twice[i].Awaits = dbPool
	}
	checkBlame(t, map[string]blameCase{
		"opposite order": {forMutex().steadily(queue(mutexA, awaits(mutexB, pay)), queue(mutexB, awaits(mutexA, refund))), "probably POST /pay in pay",
			"probably a deadlock: held by POST /pay in pay, which took it at :1 and is waiting for a mutex at :2, held by refund, which took it at :5 and is waiting for a mutex at :6"},
		"a chain that can go on": {forMutex().steadily(queue(mutexA, awaits(mutexB, pay)), queue(mutexB, refund)), "probably POST /pay in pay",
			"probably held by POST /pay id1 in pay, which is waiting for a mutex at :2"},
		"a cycle in one census only": {forMutex().counted(func(i int, _ time.Duration) []evidence.Queue {
			return []evidence.Queue{queue(mutexA, awaits(mutexB, pay)), queue(mutexB, awaits(map[int]evidence.Lock{9: mutexA}[i], refund))}
		}), "probably POST /pay in pay", "probably held by POST /pay id1 in pay, which is waiting for a mutex at :2"},
		"a read lock twice": {forMutex().steadily(queue(mutexA, awaits(reading, pay), changed(awaits(mutexA, refund), func(o *evidence.Occupant) { o.Queued = true }))), "probably POST /pay in pay",
			"probably a deadlock: held by POST /pay in pay, which took it at :1 and is waiting for a mutex at :2, to read again, behind the writer refund"},
		"each wants a second connection": {forPool().steadily(queue(dbPool, twice...)), "GET /orders in orders",
			"a deadlock: held by GET /orders in orders, which is waiting for a database/sql connection at :2"},
		"but one can finish": {forPool().steadily(queue(dbPool, twice[0], twice[1], twice[2], awaits(evidence.Lock{}, twice[3]))), "GET /orders in orders",
			"all 4 are held by GET /orders in orders, which is waiting for a database/sql connection at :2"},
	})
}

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
		"at the limit":           {under(limit, 600, 400), "the garbage collector, at GOMEMLIMIT", "the garbage collector takes" + figures},
		"not seen to assist":     {under(limit, 0, 1000), "probably the garbage collector, at GOMEMLIMIT", "probably slowed by the garbage collector, which takes" + figures},
		"a request that waits":   {under(limit, 200, 200), "", ""},
		"a collector that copes": {under(easy, 0, 1000), "", ""},
		"with no limit near":     {under(roomy, 600, 400), "the garbage collector", ""},
		"briefly":                {under(roomy, 100, 900), "", ""},
	})
}

func TestCulpritByLedger(t *testing.T) {
	waited := func(units int, noun string, holders ...evidence.Holder) *written {
		w := observe().then(1000, blocked("shop.orders:1 runtime.selectgo"))
		w.Resources = []evidence.ResourceWait{{Resource: "db", Noun: noun, Units: units, Waits: []evidence.Range{between(0, 1000)}, Holders: holders}}
		return w
	}
	holds := func(name string, units float64, longest time.Duration) evidence.Holder {
		return evidence.Holder{Name: name, RequestID: "id", Taken: calls("shop.take:23"), Held: time.Duration(units * float64(time.Second)), Units: int(units), Longest: longest}
	}
	leak, paying, stuck := holds("GET /report", 10, time.Hour), holds("POST /transfer", 1, time.Second), holds("GET /orders", 4, time.Second)
	leak.Ended, paying.Call = start-4*time.Minute, &report.Call{Kind: "http", Target: "payments:443", What: "POST"}
	stuck.Awaits, stuck.Deadlock, stuck.Doing = "db", true, blocked("shop.orders:1"+inPool)
	iterating := holds("GET /export", 2, time.Second)
	iterating.Call, iterating.Doing = &report.Call{Kind: "sql", What: "SELECT 1"}, blocked("shop.convert:7"+asleep)
	outsider := evidence.Holder{Name: "psql", Session: "pid 7, idle in transaction", Held: time.Second, Longest: time.Second, Call: &report.Call{Kind: "sql", What: "LOCK t"}}
	checkBlame(t, map[string]blameCase{
		"a leak":                           {waited(10, "a connection", leak), "GET /report in take", "all 10 are held by GET /report, which ended 4 min ago, taken at :23 (take)"},
		"with its rows open":               {waited(2, "a connection", iterating), "GET /export in take", "both are held by GET /export, which is sleeping at :7, with SELECT 1 still open, taken at :23 (take)"},
		"a holder in a call":               {waited(0, "a row lock", paying), "POST /transfer in take", "held by POST /transfer, which is waiting for payments:443"},
		"outside the process":              {waited(0, "a row lock", outsider), "psql", "held by psql (pid 7, idle in transaction), whose last statement was LOCK t"},
		"a deadlock":                       {waited(4, "", stuck), "GET /orders in take", "a deadlock: all 4 are held by GET /orders, which is waiting for another at :1, taken at :23 (take)"},
		"most of the time, not most holds": {waited(4, "", holds("GET /export", 3, time.Second), holds("GET /cart", 1, ms)), "GET /export in take", "3 of 4 are held by GET /export, taken at :23 (take)"},
		"at two places":                    {waited(4, "", holds("GET /export", 1.5, time.Second), holds("GET /export", 1.5, time.Second), holds("GET /b", 1, time.Second)), "GET /export in take", "2 of 4 are held by GET /export, taken at :23 (take)"},
		"a pool that was not full":         {waited(10, "", holds("GET /export", 2, time.Second)), "", ""},
		"short turns":                      {waited(4, "", holds("GET /cart", 3, 5*ms), holds("GET /orders", 1, 5*ms)), "", "the requests take turns"},
		"many middling holds":              {waited(4, "", holds("GET /cart", 3.9, 20*ms)), "GET /cart in take", "3 of 4 are held by GET /cart, taken at :23 (take)"},
	})
	rep := build(t, &waited(4, "", holds("GET /export", 3, time.Second), holds("GET /cart", 1, ms)).recording)
	if len(rep.Blames) != 2 || rep.Blames[1].RequestName != "GET /cart" || rep.Blames[0].Held != 750*ms || rep.WaitsFor != "db" || rep.CulpritID != "id" {
		t.Errorf("%+v", rep.Blames)
	}
}
