package explain_test

import (
	"testing"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestTimeIsAddedUpByCause(t *testing.T) {
	const load = "shop.load:61"
	// ran has a statement run count times, of which only some have their times on record.
	ran := func(querying, count int, times ...int) *written {
		w := observe().then(querying, blocked(load+inDriver)).then(1000-querying, running(load)).called(handlerID, "sql", "db", "X", times...)
		w.Calls[0].Count = count
		return w
	}
	verdicts(t, map[string]*written{
		"600 ms of 1.0 s held up by the garbage collector at :2 (b)":    observe().then(250, handler(report.GC, "shop.a:1")).then(350, handler(report.GC, "shop.b:2")).then(400, running(load)),
		"1.0 s of 1.0 s waiting in native code (deflate) at :61 (load)": observe().then(1000, handler(report.Syscall, load+" runtime.cgocall _cgo_1_Cfunc_deflate@shop deflate@libz write@libc")),
		"1.0 s of 1.0 s in X, at :61 (load)":                            observe().then(700).then(300, blocked(load+inDriver)).called(handlerID, "sql", "db", "X", 0, 1000),

		"890 ms of 1.0 s in Y, at :61 (load)":                    ran(900, 5, 0, 10).called(handlerID, "sql", "db", "Y", 10, 900),
		"900 ms of 1.0 s in 5 like statements, X, at :61 (load)": ran(900, 5, 0, 400, 400, 500),
		"600 ms of 1.0 s in 5 like statements, X, at :61 (load)": ran(600, 5, 0, 200, 200, 400, 400, 600, 600, 800, 800, 1000),
		// Beside a long one, those that the request did not wait for are not counted.
		"600 ms of 1.0 s in 2 like statements, X, at :61 (load)": ran(600, 4, 0, 400, 400, 600, 600, 800, 800, 1000),
		"700 ms of 1.0 s in X, at :61 (load)":                    ran(700, 5, 0, 400, 700, 800, 800, 900, 900, 1000),
		// The one on record only waited for a lock.
		"700 ms of 1.0 s in 5 like statements, X, at :61 (load)": ran(900, 5, 0, 200).waitingFor("a row lock", 0, between(0, 200)),
	})
}

func TestCauseAndWhatItWaitsFor(t *testing.T) {
	const home = "shop.home:1"
	only := func(g evidence.Goroutine) *written { return observe().then(1000, g) }
	for _, c := range []struct {
		*written
		cause, waitsFor string
	}{
		{waited(4, "a connection"), "waiting for a connection at :1 (orders)", "a connection of db"},
		{only(blocked(home + inPool)), "waiting for a database/sql connection at :1 (home)", "a database/sql connection"},
		{only(blocked(home + " redis/pool.(*ConnPool).waitTurn")), "waiting for a pooled connection at :1 (home)", "a pooled connection"},
		{only(blocked(home + inMutex)), "waiting for a mutex at :1 (home)", ""},
		{only(handler(report.Runnable, home)), "waiting for a CPU", "a CPU"},
		{only(handler(report.GC, home)), "held up by the garbage collector", "the garbage collector"},
		{only(running(home)), "computing on the CPU in home", ""},
		{only(running(home+" database/sql.(*Rows).Scan")).called(handlerID, "sql", "db", "X", 0, 1000), "in X, at :1 (home)", "db"},
	} {
		if rep := build(t, &c.recording); brief(rep.Cause) != c.cause || rep.WaitsFor != c.waitsFor {
			t.Errorf("got %q for %q, want %q for %q", rep.Cause, rep.WaitsFor, c.cause, c.waitsFor)
		}
	}
}
