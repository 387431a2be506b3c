package explain_test

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// called adds like calls of a goroutine, at the times in pairs.
func (w *written) called(goroutine uint64, kind, target, what string, times ...int) *written {
	c := evidence.Call{Call: report.Call{Kind: kind, Target: target, What: what, Count: len(times) / 2}, Declared: kind == "queue"}
	for i := 0; i < len(times); i += 2 {
		span := report.CallSpan{Start: time.Duration(times[i]) * ms, End: time.Duration(times[i+1]) * ms, Goroutine: goroutine}
		c.Spans, c.Total, c.Longest = append(c.Spans, span), c.Total+span.End-span.Start, max(c.Longest, span.End-span.Start)
	}
	w.Calls = append(w.Calls, c)
	return w
}

func TestVerdictSaysWhatTheWaitWasFor(t *testing.T) {
	const (
		load  = "shop.load:61"
		items = "SELECT id, name, price, stock FROM items WHERE order_id = ?"
		short = "SELECT … FROM items WHERE order_id = ?"
	)
	querying := func() *written { return observe().then(1000, blocked(load+inDriver)) }
	verdicts(t, map[string]*written{
		"990 ms of 1.0 s in " + short + ", at :61 (load)":                    querying().called(handlerID, "sql", "db", items, 0, 990),
		"900 ms of 1.0 s in 3 like statements, " + short + ", at :61 (load)": querying().called(handlerID, "sql", "db", items, 0, 300, 310, 610, 620, 920),
		"960 ms of 1.0 s in SELECT a FROM t, at :61 (load)":                  querying().called(handlerID, "sql", "db", "SELECT a FROM t", 0, 10, 20, 970),
		"1.0 s of 1.0 s in 100 like statements, X, at :61 (load)": querying().called(handlerID, "sql", "db", "X", 0, 10, 10, 20).
			with(func(o *evidence.Observation) { o.Calls[0].Count, o.Calls[0].Total = 100, time.Second }),
		"700 ms of 1.0 s in INNER, at :61 (load)":                            querying().called(handlerID, "sql", "db", "OUTER", 0, 1000).called(handlerID, "sql", "db", "INNER", 100, 800),
		"1.0 s of 1.0 s waiting for a row lock in UPDATE t, at :61 (load)":   querying().called(handlerID, "sql", "db", "UPDATE t", 0, 1000).waitingFor("a row lock", 0, between(0, 700)),
		"1.0 s of 1.0 s in a call to payments:443 (POST) at :61 (load)":      observe().then(1000, blocked(load+inHTTP)).called(handlerID, "http", "payments:443", "POST", 0, 1000),
		"1.0 s of 1.0 s in 2 like commands to cache:6379 (GET)":              observe().then(1000).called(handlerID, "redis", "cache:6379", "GET", 0, 500, 500, 1000),
		"1.0 s of 1.0 s in a call to mail (send) at :61 (load)":              observe().then(1000, blocked(load+asleep)).called(handlerID, "queue", "mail", "send", 0, 1000),
		"1.0 s of 1.0 s sleeping at :61 (load)":                              observe().then(1000, blocked(load+asleep)).called(handlerID, "sql", "db", "ROWS STILL OPEN", 0, 1000),
		"1.0 s of 1.0 s waiting for a database/sql connection at :61 (load)": observe().then(1000, blocked(load+inPool)).called(handlerID, "sql", "db", "ROWS STILL OPEN", 0, 1000),
		"1.0 s of 1.0 s waiting for an outgoing HTTP call at :61 (load)":     observe().then(1000, blocked(load+inHTTP)).called(9, "http", "a-childs:80", "GET", 0, 1000),
		"1.0 s of 1.0 s in a call to slow:80 (GET) at :3 (fetch)": observe().then(1000, blocked(load+inGroup), child(blocked("shop.fetch:3"+inHTTP))).
			called(8, "http", "slow:80", "GET", 0, 1000).called(9, "http", "fast:80", "GET", 1, 400, 400, 900),
		"1.0 s of 1.0 s in a call to unseen:80 (GET) at :61 (load)": observe().then(1000, blocked(load+inGroup)).called(8, "http", "unseen:80", "GET", 0, 1000),
		"1.0 s of 1.0 s in a call to unseen:80 (GET)":               observe().then(1000).called(8, "http", "unseen:80", "GET", 0, 1000),
		"1.0 s of 1.0 s in 2 various statements at :61 (load)":      querying().called(handlerID, "sql", "db", "(other calls)", 0, 500, 500, 1000),
	})
	if rep := build(t, &querying().called(handlerID, "sql", "db", "X", 0, 500, 500, 1000).recording); rep.Cause != "in like statements, X, at shop.go:61 (shop.load)" || rep.WaitsFor != "db" || len(rep.Calls) != 1 {
		t.Errorf("the cause is %q, for %q", rep.Cause, rep.WaitsFor)
	}
}

func TestOpenCallExplainsOnlyWhatCanBeItsTime(t *testing.T) {
	const load, client = "shop.load:61", " net/http.(*Client).Do"
	for _, c := range []struct {
		kind   string
		caller uint64
		want   string
		seen   []evidence.Goroutine
	}{
		{"queue", handlerID, "in a call to x (X)", []evidence.Goroutine{handler(report.Syscall, load+inSync)}},
		{"queue", handlerID, "in a call to x (X)", []evidence.Goroutine{blocked(load + inMutex)}},
		{"queue", handlerID, "computing on the CPU", []evidence.Goroutine{running(load)}},
		{"http", handlerID, "in a call to x (X)", []evidence.Goroutine{running(load + client)}},
		{"http", handlerID, "waiting for a CPU", []evidence.Goroutine{handler(report.Runnable, load+client)}},
		{"http", handlerID, "waiting for a mutex", []evidence.Goroutine{blocked(load + client + inMutex)}},
		{"http", handlerID, "waiting for a connection for an outgoing HTTP call", []evidence.Goroutine{blocked(load + client + " net/http.(*Transport).getConn runtime.selectgo")}},
		{"http", handlerID, "waiting on a channel", []evidence.Goroutine{blocked(load + inChan)}},
		{"http", 8, "sleeping", []evidence.Goroutine{blocked("shop.home:1" + inGroup), child(blocked(load + asleep))}},
	} {
		verdicts(t, map[string]*written{"1.0 s of 1.0 s " + c.want + " at :61 (load)": observe().then(1000, c.seen...).called(c.caller, c.kind, "x", "X", 0, 1000)})
	}
}

func TestOnlyASelectLosesItsColumns(t *testing.T) {
	// The second is shorter in upper case, so a cut by that would split a letter.
	for _, whole := range []string{"INSERT INTO archive SELECT * FROM orders", "SELECT adı, soyadı, şehir, açıklama FROM t"} {
		verdicts(t, map[string]*written{"1.0 s of 1.0 s in " + whole: observe().then(1000).called(handlerID, "sql", "db", whole, 0, 1000)})
	}
}
