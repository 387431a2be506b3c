package faults

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/contention"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

const slowest = 20

func stormRequests() int { return size(2500, 10_000) }

// eachWay is how many wait for each shared thing, and for an outgoing request.
func eachWay() int { return stormRequests() / 10 }

func TestStorm(t *testing.T) {
	if alone(t) {
		checkStorm(t, 48)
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
	bareStorm := storm(t, nil, 0)
	bareQuiet := inspect.LiveHeap()
	// The larger budget empties the queue sooner, and gathers more evidence to hold.
	h := start(t, tailprof.Config{CPUBudget: size(0.2, 0)})
	held := float64(storm(t, h.Profiler, size(3*time.Second, 20*time.Second))-bareStorm) / inspect.MiB
	ended := time.Now()
	held = max(held, float64(inspect.LiveHeap()-bareQuiet)/inspect.MiB)
	if held > mostMiB {
		t.Errorf("the profiler held %.1f MiB, want at most %v", held, mostMiB)
	}

	f := h.settle()
	t.Logf("held %.1f MiB; %v slow, %v captured and %v dropped after %.1f s more; %.2f s of CPU in %.0f s", held,
		f["slow_requests"], f["captured"], f["dropped_captures"], time.Since(ended).Seconds(), f["cpu_seconds"], f["uptime_seconds"])
	if f["slow_requests"] != float64(stormRequests()) {
		t.Errorf("%v requests were counted as slow, want %d", f["slow_requests"], stormRequests())
	}
	proftest.Eventually(t, "the profiler holds at most 8 MiB", func() bool {
		time.Sleep(200 * time.Millisecond)
		held = float64(inspect.LiveHeap()-bareQuiet) / inspect.MiB
		return held <= 8
	})
	t.Logf("%.1f MiB held %.1f s after the storm", held, time.Since(ended).Seconds())

	list, err := h.pages.List()
	check(t, err)
	checkIncidents(h, list)
	kept := slices.DeleteFunc(list, func(e inspect.Entry) bool { return e.Name != "GET /slowest/{n}" || e.State != "done" })
	if len(kept) != slowest {
		t.Errorf("%d of the %d slowest requests were kept", len(kept), slowest)
	}
	// The partial reports of dropped requests go a moment later.
	proftest.Eventually(t, "only the captured requests are on disk", func() bool { return h.figures()["disk_profiles"] == f["captured"] })
	if listed := h.opened(); len(listed) != int(f["captured"]) {
		t.Errorf("%d are listed, and %v were captured", len(listed), f["captured"])
	}
}

// checkIncidents wants every victim counted, and those that were saved to name their holder.
func checkIncidents(h *host, list []inspect.Entry) {
	incidents, err := h.pages.Incidents()
	check(h.t, err)
	for _, incident := range incidents {
		h.read("/incidents/"+incident.ID, "/incidents/"+incident.ID+"?format=json", "/?incident="+incident.ID)
	}
	for _, name := range []string{"mutex", "pool", "semaphore", "call"} {
		route, want := "GET /"+name+"/{n}", "GET /hold-"+name+"/{n}"
		var saved, named int
		for _, e := range list {
			if e.Name != route {
				continue
			}
			if saved++; strings.HasPrefix(e.Culprit, want) {
				named++
			} else if e.Culprit != "" {
				h.t.Errorf("%s blames a bystander: %s", route, e.Verdict)
			}
		}
		counted, parts := inspect.Counted(incidents, route)
		h.t.Logf("%s: %d counted in %d incidents, %d saved, %d name the holder", route, counted, parts, saved, named)
		if counted != eachWay() || saved == 0 || name != "call" && named < saved*9/10 {
			h.t.Errorf("%s: want %d counted, some saved, and 90%% of those to name their holder", route, eachWay())
		}
	}
}

// stalledBackend answers when its context ends.
type stalledBackend struct{ ctx context.Context }

func (b stalledBackend) RoundTrip(r *http.Request) (*http.Response, error) {
	<-b.ctx.Done()
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: r}, nil
}

// storm holds all its requests at once, on 1,024 stacks, and returns the most heap
// that it saw. They wait for a slow holder, an outgoing request, or a goroutine of
// their own. The slowest end last, when the queue is already full.
func storm(t *testing.T, prof *tailprof.Profiler, hold time.Duration) (heap int64) {
	var waiting sync.WaitGroup
	mux := http.NewServeMux()
	// A request calls ready as it begins to wait, and the wait ends with over.
	type wait func(ctx, over context.Context, ready func())
	launch := func(route string, n int, wait wait) (release func()) {
		ctx, cancel := context.WithCancel(context.Background())
		mux.HandleFunc(route+"{n}", func(_ http.ResponseWriter, r *http.Request) {
			path, _ := strconv.Atoi(r.PathValue("n"))
			inspect.Branch(uint(path), 10, func() { wait(r.Context(), ctx, waiting.Done) })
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
	forHelper := func(_, over context.Context, ready func()) {
		var helper sync.WaitGroup
		helper.Go(func() { ready(); <-over.Done() })
		helper.Wait()
	}
	contended, stop := contention.All()
	defer stop()
	defer launch("/slowest/", slowest, forHelper)()
	for _, shared := range contended {
		use := func(ctx context.Context, work func()) {
			if err := shared.Use(ctx, work); err != nil {
				t.Error(err)
			}
		}
		letGo := launch("/hold-"+shared.Name+"/", 1, func(ctx, over context.Context, ready func()) { use(ctx, func() { ready(); <-over.Done() }) })
		defer launch("/"+shared.Name+"/", eachWay(), func(ctx, _ context.Context, ready func()) { ready(); use(ctx, func() {}) })()
		defer letGo()
	}
	defer launch("/call/", eachWay(), func(ctx, over context.Context, ready func()) {
		ready()
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1/prices", nil)
		if resp, err := middleware.WatchTransport(stalledBackend{over}).RoundTrip(r); err != nil {
			t.Error(err)
		} else {
			resp.Body.Close()
		}
	})()
	defer launch("/slow/", stormRequests()-slowest-len(contended)*(eachWay()+1)-eachWay(), forHelper)()
	for range 6 {
		time.Sleep(hold / 6)
		// What is allocated during a collection counts as live, though it may be garbage.
		heap = max(heap, min(inspect.LiveHeap(), inspect.LiveHeap(), inspect.LiveHeap()))
	}
	return heap
}
