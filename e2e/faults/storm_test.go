package faults

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

const (
	stormRequests = 10_000
	slowest       = 20
)

func TestStorm(t *testing.T) {
	if alone(t) {
		checkStorm(t, 128)
	}
}

func TestStormUnderASmallMemoryLimit(t *testing.T) {
	if !*full {
		t.Skip("a measurement that wants a quiet machine; run it with -full")
	}
	if alone(t, func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, "GOMEMLIMIT=256MiB") }) {
		checkStorm(t, 32)
	}
}

func checkStorm(t *testing.T, mostMiB float64) {
	bareStorm := storm(nil, 0)
	bareQuiet := inspect.LiveHeap()
	// The larger budget empties the queue sooner, and gathers more evidence to hold.
	h := start(t, tailprof.Config{CPUBudget: size(0.2, 0)})
	held := float64(storm(h.Profiler, size(3*time.Second, 20*time.Second))-bareStorm) / inspect.MiB
	ended := time.Now()
	held = max(held, float64(inspect.LiveHeap()-bareQuiet)/inspect.MiB)
	if held > mostMiB {
		t.Errorf("the profiler held %.1f MiB, want at most %v", held, mostMiB)
	}

	f := h.settle()
	t.Logf("held %.1f MiB; %v slow, %v captured and %v dropped after %.1f s more; %.2f s of CPU in %.0f s", held,
		f["slow_requests"], f["captured"], f["dropped_captures"], time.Since(ended).Seconds(), f["cpu_seconds"], f["uptime_seconds"])
	if f["slow_requests"] != stormRequests {
		t.Errorf("%v requests were counted as slow, want %d", f["slow_requests"], stormRequests)
	}
	proftest.Eventually(t, "the profiler holds at most 8 MiB", func() bool {
		time.Sleep(200 * time.Millisecond)
		held = float64(inspect.LiveHeap()-bareQuiet) / inspect.MiB
		return held <= 8
	})
	t.Logf("%.1f MiB held %.1f s after the storm", held, time.Since(ended).Seconds())

	list, err := h.pages.List()
	check(t, err)
	kept := slices.DeleteFunc(list, func(e proftest.Entry) bool { return e.Name != "GET /slowest/{n}" || e.State != "done" })
	if len(kept) != slowest {
		t.Errorf("%d of the %d slowest requests were kept", len(kept), slowest)
	}
	// The partial reports of dropped requests go a moment later.
	proftest.Eventually(t, "only the captured requests are on disk", func() bool { return h.figures()["disk_profiles"] == f["captured"] })
	if listed := h.opened(); len(listed) != int(f["captured"]) {
		t.Errorf("%d are listed, and %v were captured", len(listed), f["captured"])
	}
}

// storm holds all its requests at once, each with a goroutine and 1 of 1,024
// stacks, and returns the most heap that it saw. The slowest end last, when the
// queue is already full.
func storm(prof *tailprof.Profiler, hold time.Duration) (heap int64) {
	var waiting sync.WaitGroup
	mux := http.NewServeMux()
	launch := func(route string, n int) (release func()) {
		ctx, cancel := context.WithCancel(context.Background())
		mux.HandleFunc(route+"{n}", func(_ http.ResponseWriter, r *http.Request) {
			path, _ := strconv.Atoi(r.PathValue("n"))
			var helper sync.WaitGroup
			helper.Go(func() { waiting.Done(); <-ctx.Done() })
			inspect.Branch(uint(path), 10, helper.Wait)
		})
		handler := middleware.HTTP(prof)(mux)
		waiting.Add(n)
		ended := new(sync.WaitGroup)
		for i := range n {
			r := httptest.NewRequest(http.MethodGet, route+strconv.Itoa(i), nil)
			ended.Go(func() {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, r)
				// As a server does. Otherwise only the profiled run would hold them.
				runtime.KeepAlive(w)
				runtime.KeepAlive(r)
			})
		}
		waiting.Wait()
		return func() { cancel(); ended.Wait() }
	}
	defer launch("/slowest/", slowest)()
	defer launch("/slow/", stormRequests-slowest)()
	for range 6 {
		time.Sleep(hold / 6)
		// What is allocated during a collection counts as live, though it may be garbage.
		heap = max(heap, min(inspect.LiveHeap(), inspect.LiveHeap(), inspect.LiveHeap()))
	}
	return heap
}
