package explain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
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

func each(all []evidence.Occupant, change func(*evidence.Occupant)) []evidence.Occupant {
	all = slices.Clone(all)
	for i := range all {
		change(&all[i])
	}
	return all
}

func unsure(o *evidence.Occupant)    { o.Sure = false }
func queued(o *evidence.Occupant)    { o.Queued = true }
func computing(o *evidence.Occupant) { o.State = report.Running }
func own(o *evidence.Occupant)       { o.Request, o.RequestID = "GET /orders", ownID }

// group returns n holders of the route GET /name, or of a job if name is "job", asleep in that function.
func group(n int, name string) []evidence.Occupant {
	if name == "job" {
		return several(n, "", "shop.job:1"+asleep)
	}
	return several(n, "GET /"+name, "shop."+name+":1"+asleep)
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

// briefly has each census find the holders just as they have taken the lock.
func (w *written) briefly(q evidence.Queue) *written {
	return w.counted(func(_ int, at time.Duration) []evidence.Queue {
		return []evidence.Queue{{Lock: q.Lock, Waiters: q.Waiters, Holders: each(q.Holders, func(o *evidence.Occupant) { o.Since = at })}}
	})
}

// changing has one queue in the first n censuses, and another after them.
func (w *written) changing(n int, first, then evidence.Queue) *written {
	return w.counted(func(i int, _ time.Duration) []evidence.Queue {
		if i < n {
			return []evidence.Queue{first}
		}
		return []evidence.Queue{then}
	})
}

// inTurns has a new holder of the mutex in each census, from the names in turn.
func (w *written) inTurns(waiters map[string]int, names ...string) *written {
	return w.counted(func(i int, at time.Duration) []evidence.Queue {
		o := took(occupant(uint64(100+i), names[i%len(names)], "shop.audit:5"+inSync), "shop.audit:4")
		o.Since, o.State = at, report.Syscall
		return []evidence.Queue{{Lock: mutexA, Holders: []evidence.Occupant{o}, Waiters: waiters}}
	})
}

func TestCulpritByCensus(t *testing.T) {
	job := took(occupant(9, "", "shop.loop:1 shop.refresh:5 shop.fetch:8"+inHTTP), "shop.loop:1 shop.refresh:4")
	exports, fellows := several(4, "GET /export", "shop.export:1 shop.writeCSV:2"+inDriver), several(4, "GET /cart", "shop.cart:1"+inDriver)
	leak := evidence.Occupant{Units: 4, Since: start, Sure: true, Request: "GET /report", Ended: start - 4*time.Minute}
	hashing := each(several(16, "POST /login", "shop.login:1 shop.hash:2"), computing)
	const turns = "the requests take turns, each mostly syncing a file at :5 (audit)"
	checkBlame(t, map[string]blameCase{
		"a job holds a mutex": {forMutex().steadily(queue(mutexA, job)),
			"probably refresh", "probably held by goroutine 9 in loop → refresh → fetch, which is waiting for an outgoing HTTP call at :8"},
		"another mutex is held":   {forMutex().steadily(queue(mutexB, job)), "", ""},
		"the request only sleeps": {observe().then(1000, blocked("shop.orders:1"+asleep)).steadily(queue(mutexA, job)), "", ""},
		"two lookalikes":          {forMutex().steadily(queue(mutexA, changed(job, unsure), changed(occupant(8, "", "shop.other:1"+asleep), unsure))), "", ""},
		"a lookalike beside the holder": {forMutex().steadily(queue(mutexA, changed(occupant(8, "", "shop.other:1"+asleep), unsure), occupant(9, "", "shop.sure:1"+asleep))),
			"probably sure", "probably held by goroutine 9 in sure, which is sleeping at :1"},
		"a reader, with a writer in the queue": {forMutex().steadily(queue(mutexA, occupant(9, "", "shop.read:1"+asleep), changed(job, queued))),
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

func TestDeadlock(t *testing.T) {
	awaits := func(lock evidence.Lock, o evidence.Occupant) evidence.Occupant { o.Awaits = lock; return o }
	pay, refund := took(occupant(1, "POST /pay", "shop.pay:2"+inMutex), "shop.pay:1"), took(occupant(2, "", "shop.refund:6"+inMutex), "shop.refund:5")
	reading := mutexA
	reading.Read = true
	twice := several(4, "GET /orders", "shop.orders:2"+inPool)
	for i := range twice {
		twice[i].Awaits = dbPool
	}
	readingB := evidence.Lock{Kind: evidence.MutexLock, Addr: mutexB.Addr, Read: true}
	writer := changed(awaits(mutexA, refund), queued)
	const (
		byPay       = "probably held by POST /pay id1 in pay, which is waiting for a mutex at :2"
		payStuck    = "probably a deadlock: held by POST /pay in pay, which took it at :1 and is waiting for a mutex at :2"
		bothStuck   = payStuck + ", held by refund, which took it at :5 and is waiting for a mutex at :6"
		probablyPay = "probably POST /pay in pay"
	)
	wanting := func(lock evidence.Lock, holders []evidence.Occupant) evidence.Queue {
		return queue(lock, each(holders, func(o *evidence.Occupant) { o.Awaits = lock })...)
	}
	checkBlame(t, map[string]blameCase{
		"a mutex twice":                            {forMutex().steadily(queue(mutexA, writer, awaits(mutexA, pay))), probablyPay, payStuck},
		"a lookalike that is only in the queue":    {forMutex().steadily(queue(mutexA, changed(awaits(mutexA, pay), unsure))), probablyPay, byPay},
		"a lookalike that reads again":             {forMutex().steadily(queue(mutexA, changed(awaits(reading, pay), unsure))), probablyPay, payStuck},
		"a lookalike in a cycle":                   {forMutex().steadily(queue(mutexA, changed(awaits(mutexB, pay), unsure)), queue(mutexB, awaits(mutexA, refund))), probablyPay, bothStuck},
		"a writer behind a reader that goes on":    {forMutex().steadily(queue(mutexA, pay, writer)), probablyPay, byPay},
		"beside a reader that goes on":             {forMutex().steadily(queue(mutexA, pay, awaits(mutexA, pay))), probablyPay, payStuck},
		"a reader that wants to read another":      {forMutex().steadily(queue(mutexA, awaits(readingB, pay), writer), queue(mutexB, awaits(mutexA, refund))), probablyPay, bothStuck},
		"a cycle that is over":                     {forMutex().changing(9, queue(mutexA, awaits(mutexA, pay)), queue(mutexA, pay)), probablyPay, byPay},
		"lookalikes that want a second connection": {forPool().steadily(wanting(dbPool, each(group(4, "a"), unsure))), "probably GET /a in a", "probably a deadlock: " + byA},
		"two routes that do":                       {forPool().steadily(wanting(dbPool, append(group(2, "a"), group(2, "b")...))), "GET /a in a", "a deadlock: " + byA},
		"a pool that may have more":                {forLock(openPool).steadily(wanting(openPool, group(4, "a"))), "GET /a in a", byA},
		"opposite order":                           {forMutex().steadily(queue(mutexA, awaits(mutexB, pay)), queue(mutexB, awaits(mutexA, refund))), probablyPay, bothStuck},
		"a chain that can go on":                   {forMutex().steadily(queue(mutexA, awaits(mutexB, pay)), queue(mutexB, refund)), probablyPay, byPay},
		"a cycle in one census only": {forMutex().counted(func(i int, _ time.Duration) []evidence.Queue {
			return []evidence.Queue{queue(mutexA, awaits(mutexB, pay)), queue(mutexB, awaits(map[int]evidence.Lock{9: mutexA}[i], refund))}
		}), probablyPay, byPay},
		"a read lock twice": {forMutex().steadily(queue(mutexA, awaits(reading, pay), writer)), probablyPay,
			payStuck + ", to read again, behind the writer refund"},
		"each wants a second connection": {forPool().steadily(queue(dbPool, twice...)), "GET /orders in orders",
			"a deadlock: held by GET /orders in orders, which is waiting for a database/sql connection at :2"},
		"but one can finish": {forPool().steadily(queue(dbPool, twice[0], twice[1], twice[2], awaits(evidence.Lock{}, twice[3]))), "GET /orders in orders",
			"all 4 are held by GET /orders in orders, which is waiting for a database/sql connection at :2"},
	})
}

func TestWhichCensusesCount(t *testing.T) {
	const wait = "shop.orders:1" + inMutex
	job, byB := queue(mutexA, group(1, "job")...), queue(dbPool, group(4, "b")...)
	at := func(millis int, q evidence.Queue) func(*evidence.Observation) {
		return func(o *evidence.Observation) {
			o.Censuses = append(o.Censuses, &evidence.Census{At: start + time.Duration(millis)*ms, Queues: []evidence.Queue{q}})
		}
	}
	thenWorks := func() *written {
		return observe().then(600, awaiting(dbPool, "shop.orders:1"+inPool)).then(400, running("shop.orders:2"))
	}
	other := child(awaiting(mutexB, "shop.other:1"+inMutex))
	checkBlame(t, map[string]blameCase{
		"one sample knows the lock":            {observe().then(600, blocked(wait)).then(400, awaiting(mutexA, wait)).steadily(job), "probably job", "probably " + byJob},
		"a child waits longer for another":     {observe().then(100, running("shop.orders:2"), other).then(900, awaiting(mutexA, wait), other).steadily(job), "probably job", "probably " + byJob},
		"those during the wait":                {thenWorks().changing(6, queue(dbPool, group(3, "a")...), byB), "GET /a in a", "3 of 4 are " + byA},
		"or else the last before it":           {thenWorks().with(at(-9, byB)).with(at(-1, queue(dbPool, group(4, "a")...))).with(at(700, byB)), "probably GET /a in a", "probably all 4 are " + byA},
		"none after it":                        {thenWorks().with(at(700, byB)), "", ""},
		"of the CPUs, none before the request": {starved(900).with(at(-1, queue(cpus, each(group(4, "a"), computing)...))), "", ""},
		"nor after it":                         {starved(900).with(at(1001, queue(cpus, each(group(4, "a"), computing)...))), "", ""},
	})
}

func TestWhichOccupantsHold(t *testing.T) {
	maybe := func(n int, name string) []evidence.Occupant { return each(group(n, name), unsure) }
	of := func(lock evidence.Lock, groups ...[]evidence.Occupant) *written {
		return forLock(lock).steadily(queue(lock, slices.Concat(groups...)...))
	}
	const probablyA = "probably GET /a in a"
	checkBlame(t, map[string]blameCase{
		"readers":                          {of(mutexA, group(3, "a"), group(1, "b")), probablyA, "probably " + byA},
		"more lookalikes than fit a mutex": {of(mutexA, maybe(3, "a"), maybe(1, "b")), "", ""},
		"or a pool":                        {of(dbPool, maybe(5, "a"), maybe(1, "b")), "", ""},
		"but all of one name":              {of(mutexA, maybe(3, "a")), probablyA, "probably " + byA},
		"lookalikes that fit":              {of(dbPool, maybe(3, "a"), group(1, "b")), probablyA, "probably 3 of 4 are " + byA},
		"or may fit":                       {of(openPool, maybe(3, "a"), maybe(1, "b")), probablyA, "probably " + byA},
		"sure holders leave no room":       {of(dbPool, group(3, "a"), maybe(2, "b")), "GET /a in a", "3 of 4 are " + byA},
		"one lookalike among them":         {of(dbPool, maybe(1, "a"), group(3, "a")), probablyA, "probably all 4 are " + byA},
		"only a writer in the queue":       {of(mutexA, each(group(1, "a"), queued)), "", ""},
		"the request's own children":       {of(dbPool, each(group(4, "a"), own)), "GET /orders in a", "all 4 are held by GET /orders in a, which is sleeping at :1"},
		"but not on the CPUs":              {starved(900).steadily(queue(cpus, each(each(group(4, "a"), computing), own)...)), "", ""},
		"most of the CPUs":                 {starved(900).steadily(queue(cpus, each(append(group(3, "a"), group(1, "b")...), computing)...)), "GET /a in a", "the CPUs are taken by GET /a in a"},
	})
}

func TestOldestHolderStandsForItsName(t *testing.T) {
	old, young := occupant(1, "GET /a", "shop.a:1"+asleep), occupant(2, "GET /a", "shop.a:2"+asleep)
	old.Since, old.Units = start-time.Minute, 3
	for _, holders := range [][]evidence.Occupant{{old, young}, {young, old}} {
		rep := build(t, &forPool().steadily(queue(dbPool, holders...)).recording)
		if got := rep.Blames[0]; rep.CulpritID != "id1" || got.For != time.Minute+950*ms || got.Held != time.Second || got.DoingFor != 750*ms {
			t.Errorf("%s: %+v", rep.CulpritID, got)
		}
	}

	old.Ended = start - 30*time.Minute // before any census saw it
	if got := build(t, &forPool().steadily(queue(dbPool, old)).recording).Blames[0]; got.For != 30*time.Minute+950*ms {
		t.Errorf("a leak has lasted for %v", got.For)
	}

	jobs, first := group(2, "job"), occupant(1, "GET /a", "shop.a:1"+asleep)
	jobs[0].Since -= time.Minute
	next := changed(first, func(o *evidence.Occupant) { o.RequestID = "next" })
	checkBlame(t, map[string]blameCase{
		"two goroutines, then one":      {forMutex().changing(1, queue(mutexA, jobs...), queue(mutexA, jobs[0])), "probably job", "probably " + byJobs},
		"two requests on one goroutine": {forMutex().changing(5, queue(mutexA, first), queue(mutexA, next)), "probably GET /a in a", "probably " + byA},
	})
}

func TestBriefHoldersAreBlamedOnlyBeyondChance(t *testing.T) {
	waiting := func(q evidence.Queue, waiters map[string]int) evidence.Queue { q.Waiters = waiters; return q }
	once := func(q evidence.Queue) *written {
		return forMutex().briefly(q).with(func(o *evidence.Observation) { o.Censuses = o.Censuses[:1] })
	}
	full := queue(dbPool, group(4, "a")...)
	profiled := queue(mutexA, each(group(1, "a"), func(o *evidence.Occupant) { o.Goroutine, o.RequestID = 0, "" })...)
	checkBlame(t, map[string]blameCase{
		"it has all, and never waits": {forPool().briefly(full), "GET /a in a", "all 4 are " + byA},
		"it has three quarters":       {forPool().briefly(queue(dbPool, group(3, "a")...)), "", turnsOfA},
		"it waits more than it holds": {forLock(bigPool).briefly(waiting(queue(bigPool, group(8, "a")...), map[string]int{"GET /a": 9})), "", turnsOfA},
		"the pool's size is unknown":  {forLock(openPool).briefly(queue(openPool, group(4, "a")...)), "", turnsOfA},
		"it was seen only before the wait": {forPool().briefly(full).with(func(o *evidence.Observation) {
			o.Start, o.Samples[0].Range = start+time.Second, between(1000, 2000)
		}), "", turnsOfA},
		"twice, and again after the wait": {
			observe().then(200, awaiting(mutexA, lock)).then(150, running("shop.orders:2")).briefly(queue(mutexA, group(1, "a")...)), "probably GET /a in a", "probably held by GET /a id0 in a, which is sleeping at :1"},
		"it was seen once": {once(queue(mutexA, group(1, "a")...)), "", turnsOfA},
		"in a profile, which cannot tell how long it holds": {once(profiled), "probably GET /a in a", "probably " + byA},
		"but waits there too":                               {once(waiting(profiled, map[string]int{"GET /a": 1, "GET /orders": 9})), "", turnsOfA},
	})
}
