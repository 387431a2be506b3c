package explain_test

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// waitingFor adds a wait for the resource "db".
func (w *written) waitingFor(noun string, units int, wait evidence.Range, holders ...evidence.Holder) *written {
	w.Resources = append(w.Resources, evidence.ResourceWait{Resource: "db", Noun: noun, Units: units, Waits: []evidence.Range{wait}, Holders: holders})
	return w
}

func waited(units int, noun string, holders ...evidence.Holder) *written {
	return observe().then(1000, blocked("shop.orders:1 runtime.selectgo")).waitingFor(noun, units, between(0, 1000), holders...)
}

// holds has so many units for a second.
func holds(name string, units float64, longest time.Duration) evidence.Holder {
	return evidence.Holder{Name: name, RequestID: "id", Taken: calls("shop.take:23"), Held: time.Duration(units * float64(time.Second)), Units: int(units), Longest: longest}
}

func TestCulpritByLedger(t *testing.T) {
	leak, paying, stuck := holds("GET /report", 10, time.Hour), holds("POST /transfer", 1, time.Second), holds("GET /orders", 4, time.Second)
	leak.Ended, paying.Call = start-4*time.Minute, &report.Call{Kind: "http", Target: "payments:443", What: "POST"}
	stuck.Awaits, stuck.Deadlock, stuck.Doing = "db", true, blocked("shop.orders:1"+inPool)
	iterating := holds("GET /export", 2, time.Second)
	iterating.Call, iterating.Doing = &report.Call{Kind: "sql", What: "SELECT 1"}, blocked("shop.convert:7"+asleep)
	outsider := evidence.Holder{Name: "psql", Session: "pid 7, idle in transaction", Held: time.Second, Longest: time.Second, Call: &report.Call{Kind: "sql", What: "LOCK t"}}
	alsoStuck, brisk := holds("GET /cart", 1, time.Second), holds("GET /cart", 3.9, 5*ms)
	alsoStuck.Deadlock, brisk.Doing = true, blocked("shop.convert:7"+asleep)
	job := func(units float64, longest time.Duration) evidence.Holder {
		h := holds("", units, longest)
		h.Goroutine = 9
		return h
	}
	const taken = ", taken at :23 (take)"
	checkBlame(t, map[string]blameCase{
		"a deadlock of two":                 {waited(5, "", stuck, alsoStuck), "GET /orders in take", "a deadlock: 4 of 5 are held by GET /orders, which is waiting for another at :1" + taken},
		"of unknown size, held for a while": {waited(0, "", holds("GET /a", 0.3, time.Second)), "GET /a in take", "held by GET /a" + taken},
		"or hardly":                         {waited(0, "", holds("GET /a", 0.2, time.Second)), "", ""},
		"one of two":                        {waited(2, "", holds("GET /a", 1.5, time.Second)), "GET /a in take", "held by GET /a" + taken},
		"middling holds that leave room":    {waited(4, "", holds("GET /cart", 3, 20*ms)), "", "the requests take turns"},
		"short holds that leave none":       {waited(4, "", brisk), "", "the requests take turns, each mostly sleeping at :7"},
		"a job":                             {waited(1, "", job(1, time.Second)), "take", "held by goroutine 9 in take" + taken},
		"jobs at once":                      {waited(2, "", job(2, time.Hour)), "take", "both are held by goroutines in take" + taken},
		"jobs in a row":                     {waited(1, "", job(1, 500*ms)), "take", "held by goroutines in take" + taken},
		"a session with no name":            {waited(0, "a row lock", evidence.Holder{Session: "pid 7, idle", Held: time.Second, Longest: time.Second}), "another session", "held by another session (pid 7, idle)"},
		"taken at an unknown place":         {waited(1, "", evidence.Holder{Name: "GET /a", Held: time.Second, Longest: time.Second}), "GET /a", "held by GET /a"},
		"a leak":                            {waited(10, "a connection", leak), "GET /report in take", "all 10 are held by GET /report, which ended 4 min ago, taken at :23 (take)"},
		"with its rows open":                {waited(2, "a connection", iterating), "GET /export in take", "both are held by GET /export, which is sleeping at :7, with SELECT 1 still open, taken at :23 (take)"},
		"a holder in a call":                {waited(0, "a row lock", paying), "POST /transfer in take", "held by POST /transfer, which is waiting for payments:443"},
		"outside the process":               {waited(0, "a row lock", outsider), "psql", "held by psql (pid 7, idle in transaction), whose last statement was LOCK t"},
		"a deadlock":                        {waited(4, "", stuck), "GET /orders in take", "a deadlock: all 4 are held by GET /orders, which is waiting for another at :1, taken at :23 (take)"},
		"most of the time, not most holds":  {waited(4, "", holds("GET /export", 3, time.Second), holds("GET /cart", 1, ms)), "GET /export in take", "3 of 4 are held by GET /export, taken at :23 (take)"},
		"at two places":                     {waited(4, "", holds("GET /export", 1.5, time.Second), holds("GET /export", 1.5, time.Second), holds("GET /b", 1, time.Second)), "GET /export in take", "2 of 4 are held by GET /export, taken at :23 (take)"},
		"a pool that was not full":          {waited(10, "", holds("GET /export", 2, time.Second)), "", ""},
		"short turns":                       {waited(4, "", holds("GET /cart", 3, 5*ms), holds("GET /orders", 1, 5*ms)), "", "the requests take turns"},
		"many middling holds":               {waited(4, "", holds("GET /cart", 3.9, 20*ms)), "GET /cart in take", "3 of 4 are held by GET /cart, taken at :23 (take)"},
	})
	rep := build(t, &waited(4, "", holds("GET /export", 3, time.Second), holds("GET /cart", 1, ms)).recording)
	if len(rep.Blames) != 2 || rep.Blames[1].RequestName != "GET /cart" || rep.Blames[0].Held != 750*ms || rep.WaitsFor != "db" || rep.CulpritID != "id" || len(rep.Notes) > 0 {
		t.Errorf("%+v", rep.Blames)
	}
}

func TestWhatAHolderOnRecordIsDoing(t *testing.T) {
	query, nap := &report.Call{Kind: "sql", What: "SELECT 1"}, blocked("shop.a:7"+asleep)
	for want, h := range map[string]evidence.Holder{
		"":                           {Ended: start, Doing: nap},
		"sleeping at :7":             {Doing: nap},
		"waiting for db":             {Awaits: "db"}, // a database has many locks, so this is not "another"
		"in SELECT 1":                {Call: query, Doing: blocked("shop.a:7" + inDriver)},
		"in BLPOP":                   {Call: &report.Call{Kind: "redis", Target: "cache", What: "BLPOP"}},
		"waiting for payments":       {Call: &report.Call{Kind: "http", Target: "payments"}, Doing: blocked("shop.a:7" + inHTTP)},
		"pid 7, active, in SELECT 1": {Session: "pid 7, active", Call: query},
		"pid 7, idle":                {Session: "pid 7, idle"},
	} {
		if got := brief(build(t, &waited(0, "a row lock", h).recording).Blames[0].Activity); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
