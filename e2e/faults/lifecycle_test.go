package faults

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

func TestSinkThatHangs(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	var taken atomic.Int64
	config := eager(t.TempDir())
	config.Sinks = []sink.Sink{
		sink.Func(func(context.Context, sink.Capture) error { <-release; return nil }),
		sink.Func(func(context.Context, sink.Capture) error { taken.Add(1); return nil }),
	}
	h := start(t, config)
	var ids []string
	for range 6 {
		ids = append(ids, h.capture(25)...)
		proftest.Eventually(t, "the other sink has every capture", func() bool { return taken.Load() == int64(len(ids)) })
	}
	h.holds(ids...)
	if h.figures()["dropped_sink_captures"] == 0 {
		t.Error("no capture was counted as dropped for the hung sink")
	}
	ids = append(ids, h.run("job", func() {}))
	closed := make(chan error)
	go func() { closed <- h.Close() }()
	select {
	case <-closed:
	case <-time.After(proftest.Patience):
		t.Fatal("Close waits for the sink")
	}
	start(t, eager(config.Dir)).holds(ids...)
}

func TestCloseManyTimesWithRequestsRunning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := start(t, tailprof.Config{Dir: dir, SLA: 100 * time.Millisecond})
	hungID, release := make(chan string, 1), make(chan struct{})
	var served atomic.Int64
	url := proftest.Serve(t, middleware.HTTP(h.Profiler)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			time.Sleep(60 * time.Millisecond) // past the threshold
			hungID <- execctx.From(r.Context()).ID()
			<-release
		}
		served.Add(1)
		w.WriteHeader(http.StatusTeapot)
	})))
	get := func(path string) {
		if status, body := proftest.Get(t, url+path); status != http.StatusTeapot {
			t.Errorf("%s: status %d: %s", path, status, body)
		}
	}
	var clients, closers sync.WaitGroup
	var over atomic.Bool
	defer func() { over.Store(true); close(release); clients.Wait() }()
	clients.Go(func() { get("/hang") })
	for range 4 {
		clients.Go(func() {
			for ; !over.Load(); time.Sleep(time.Millisecond) {
				get("/")
			}
		})
	}
	id := <-hungID
	for range 4 {
		closers.Go(func() {
			if err := h.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	closers.Wait()
	check(t, h.Close())
	atClose := served.Load()
	proftest.Eventually(t, "requests are served after Close", func() bool { return served.Load() > atClose+20 })
	if r := start(t, eager(dir)).holds(id)[id]; r.State == report.Done || r.Duration < 60*time.Millisecond {
		t.Errorf("the running request was saved as %s after %v", r.State, r.Duration)
	}
}

//go:noinline
func awaitBackend() { time.Sleep(300 * time.Millisecond) }

// explained wants one request through wrap to leave one report with each profiler, which has its time in awaitBackend.
func explained(t *testing.T, wrap func(http.Handler) http.Handler, rigs ...*proftest.Rig) {
	t.Helper()
	var before []int
	work := awaitBackend
	for _, rig := range rigs {
		before = append(before, len(rig.List("/")))
		step := work
		work = func() { rig.Dwell("awaitBackend", step) }
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /slow", func(http.ResponseWriter, *http.Request) { work() })
	proftest.Get(t, proftest.Serve(t, wrap(mux))+"/slow")
	for i, rig := range rigs {
		r := rig.Next()
		proftest.Eventually(t, "the request is listed", func() bool { return len(rig.List("/")) > before[i] })
		if n := len(rig.List("/")) - before[i]; n != 1 || r.Name != "GET /slow" {
			t.Fatalf("profiler %d made %d reports, the first of %q", i+1, n, r.Name)
		}
		got := proftest.Under(r.Profile(report.CriticalView), "awaitBackend") + r.Process.Stalled
		check(t, proftest.Near(fmt.Sprint("awaitBackend in profiler ", i+1), min(got, r.Duration), r.Duration, 0.2))
	}
}

var brisk = tailprof.Config{SLA: 200 * time.Millisecond}

func TestTwoProfilersInOneProcess(t *testing.T) {
	if !alone(t) {
		return
	}
	a, b := proftest.Start(t, brisk), proftest.Start(t, brisk)
	onlyA, onlyB := middleware.HTTP(a.Profiler), middleware.HTTP(b.Profiler)
	explained(t, onlyA, a)
	if strays := b.List("/"); len(strays) > 0 {
		t.Errorf("one profiler lists the other's request: %v", strays)
	}
	explained(t, onlyB, b)
	explained(t, func(h http.Handler) http.Handler { return onlyA(onlyB(h)) }, a, b)
	check(t, a.Close())
	explained(t, onlyB, b)
}

func TestMiddlewareAppliedTwice(t *testing.T) {
	t.Parallel()
	rig := proftest.Start(t, brisk)
	wrap := middleware.HTTP(rig.Profiler)
	explained(t, func(h http.Handler) http.Handler { return wrap(wrap(h)) }, rig)
	var page struct{ Groups []struct{ Requests int } }
	if rig.JSON("/groups?format=json", &page); len(page.Groups) != 1 || page.Groups[0].Requests != len(rig.List("/")) {
		t.Errorf("the groups count %+v, and %d requests were made", page.Groups, len(rig.List("/")))
	}
}
