package explain_test

import (
	"reflect"
	"testing"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestLikelyCauseIsTheReportsWithoutOne(t *testing.T) {
	var likely explain.Likely
	for _, w := range []*written{
		observe().then(100, running("shop.a:1")).then(300, blocked("shop.home:1"+inPool)).then(200, blocked("shop.home:2"+asleep)),
		observe().then(100, handler(report.Runnable, "shop.a:1")).then(100, handler(report.Runnable, "shop.b:1")).then(150, blocked("shop.home:2"+asleep)),
		observe().then(100),
		observe().then(100, blocked(asleep)),
		observe().then(100, handler(report.Syscall, "shop.a:1"+inSync)).then(100, handler(report.Syscall, "shop.b:1"+inSync)).then(150, handler(report.Syscall, "shop.c:1"+inSync)).then(200, blocked("shop.home:2"+asleep)),
		observe().then(100, handler(report.Syscall, "shop.a:1"+inSync)),
		waited(4, "a connection"),
		waited(4, ""),
	} {
		rep := build(t, &w.recording)
		for range 2 {
			if cause, waitsFor := likely.Cause(&w.Observation); cause != rep.Cause || waitsFor != rep.WaitsFor {
				t.Errorf("got %q and %q, want %q and %q", cause, waitsFor, rep.Cause, rep.WaitsFor)
			}
		}
	}
}

func TestMainActivityKeepsAStackOfTheSameState(t *testing.T) {
	for name, c := range map[string]struct{ first, then, want evidence.Goroutine }{
		"one that came before": {running("shop.a:1"), running(""), running("shop.a:1")},
		"or after":             {running(""), running("shop.a:1"), running("shop.a:1")},
		"but not a wait's":     {blocked("shop.a:1" + asleep), running(""), running("")},
	} {
		w := observe().then(100, c.first).then(200, c.then)
		if got := explain.MainActivity(&w.Observation, w.Range()); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
