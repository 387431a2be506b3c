package tailprof_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func TestConcurrentRequestsShareNoSamples(t *testing.T) {
	bothSources(t, func(t *testing.T, rig *proftest.Rig) error {
		work := map[string]func(context.Context){"/sleepABeat": sleepABeat, "/waitForMutex": waitForMutex}
		url := rig.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var child sync.WaitGroup
			child.Go(func() { work[r.URL.Path](r.Context()) })
			child.Wait()
		}))
		var clients sync.WaitGroup
		for path := range work {
			clients.Go(func() { proftest.Get(t, url+path) })
		}
		clients.Wait()
		var errs []error
		for range work {
			rep := rig.Next()
			all := rep.Profile(report.AllView)
			for path := range work {
				if path == rep.Path {
					errs = append(errs, proftest.Near(path, proftest.Under(all, path[1:]), beat, 0.15))
				} else if err := absent(all, path[1:]); err != nil {
					t.Error(err)
				}
			}
		}
		return errors.Join(errs...)
	})
}

func TestParallelChildrenCountOnce(t *testing.T) {
	bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
		var took time.Duration
		rep := rig.Profile(func(ctx context.Context) {
			took = timed(func() {
				var children sync.WaitGroup
				for range 10 {
					children.Go(func() { sleepABeat(ctx) })
				}
				children.Wait()
			})
		})
		critical, handler := rep.Profile(report.CriticalView), rep.Profile(report.HandlerView)
		return errors.Join(
			proftest.Near("the critical view", time.Duration(critical.Total()), took, 0.02),
			proftest.Near("the children on the critical path", proftest.Under(critical, "sleepABeat"), took, 0.1),
			proftest.Near("the handler's wait", proftest.Under(handler, "WaitGroup).Wait"), took, 0.1),
			absent(handler, "sleepABeat"),
			proftest.Near("all children", proftest.Under(rep.Profile(report.AllView), "sleepABeat"), 10*took, 0.1),
			verdictHas(rep, "sleeping", "sleepABeat"))
	})
}

func TestChildsLaneHasTheApplicationsName(t *testing.T) {
	bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
		rep := rig.Profile(func(context.Context) {
			var child sync.WaitGroup
			child.Go(firstWait)
			child.Wait()
		})
		if last := rep.Lanes[len(rep.Lanes)-1]; !strings.HasSuffix(last.Name, ".firstWait") {
			return fmt.Errorf("the last lane is %s", last.Name)
		}
		return nil
	})
}

func TestGoroutinesPastTheCapAreCounted(t *testing.T) {
	config := brisk()
	config.MaxGoroutines = 5
	rig := proftest.Start(t, config)
	rep := rig.Profile(func(ctx context.Context) {
		var children sync.WaitGroup
		for range 50 {
			children.Go(func() { sleepABeat(ctx) })
		}
		children.Wait()
	})
	if all := time.Duration(rep.Profile(report.AllView).Total()); all > 6*rep.Duration || proftest.Under(rep.Profile(report.HandlerView), "Wait") == 0 {
		t.Errorf("the all view has %v of a request of %v: %s", all, rep.Duration, rep.Verdict)
	}
	if rig.Figure("dropped_goroutines") == 0 || !strings.Contains(strings.Join(rep.Notes, " "), "MaxGoroutines") {
		t.Errorf("the drop is not shown: %q", rep.Notes)
	}
}

func TestConnectionLoopsAreNotCharged(t *testing.T) {
	downstream := proftest.Serve(t, http.NotFoundHandler())
	bothSources(t, func(t *testing.T, rig *proftest.Rig) error {
		transport := &http.Transport{}
		defer transport.CloseIdleConnections()
		var first weak.Pointer[execctx.Context]
		call := func(ctx context.Context) {
			if first.Value() == nil {
				first = weak.Make(execctx.From(ctx))
			}
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, downstream, nil)
			resp, err := transport.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
			waitForChannel(ctx)
		}
		var errs []error
		for range 2 {
			rep := rig.Profile(call)
			all := rep.Profile(report.AllView)
			if loops := proftest.Under(all, "Conn).readLoop") + proftest.Under(all, "Conn).writeLoop"); loops > beat/10 {
				errs = append(errs, fmt.Errorf("the connection's loops have %v", loops))
			}
			errs = append(errs, verdictHas(rep, "waitForChannel"))
		}
		proftest.Eventually(t, "the request that dialled is collected", func() bool {
			runtime.GC()
			return first.Value() == nil
		})
		return errors.Join(errs...)
	})
}

func TestNestedPprofDo(t *testing.T) {
	bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
		rep := rig.Profile(func(ctx context.Context) {
			pprof.Do(ctx, pprof.Labels("tenant", "a"), sleepABeat)
			pprof.Do(context.Background(), pprof.Labels("tenant", "b"), waitForMutex)
		})
		p := rep.Profile(report.HandlerView)
		// A fresh context drops the mark, and no other frame may get that time.
		lost := proftest.Under(p, report.UnobservedFrame) + proftest.Under(p, "waitForMutex")
		return errors.Join(proftest.Near("sleepABeat", proftest.Under(p, "sleepABeat"), beat, 0.15), proftest.Near("the rest", lost, beat, 0.15))
	})
}

func TestDeepStacks(t *testing.T) {
	for _, depth := range []int{40, 150, 1100} {
		t.Run(fmt.Sprint(depth), func(t *testing.T) {
			bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
				rep := rig.Profile(func(ctx context.Context) { proftest.Deep(depth, func() { sleepABeat(ctx) }) })
				p := rep.Profile(report.HandlerView)
				if root := p.Samples[0].Stack[0].Func; (root == report.TruncatedFrame) != (depth > 128) {
					return fmt.Errorf("the stack begins with %s", root)
				}
				return proftest.Near("sleepABeat", proftest.Under(p, "sleepABeat"), rep.Duration, 0.1)
			})
		})
	}
}

func TestJobInsideARequestCountsForBoth(t *testing.T) {
	bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
		_ = rig.Do(context.Background(), "outer", func(ctx context.Context) error {
			waitForMutex(ctx)
			return rig.Do(ctx, "inner", func(ctx context.Context) error { sleepABeat(ctx); return io.EOF })
		})
		var errs []error
		for range 2 {
			rep := rig.Next()
			p := rep.Profile(report.HandlerView)
			errs = append(errs, proftest.Near(rep.Name, proftest.Under(p, "sleepABeat"), beat, 0.15))
			if rep.Status != "error" || (rep.Name == "inner") != (proftest.Under(p, "waitForMutex") == 0) {
				errs = append(errs, fmt.Errorf("%s has status %s and verdict %s", rep.Name, rep.Status, rep.Verdict))
			}
		}
		return errors.Join(errs...)
	})
}

func TestCPUProfileShowsOneLabelValue(t *testing.T) {
	if !label.Fast() {
		t.Skip("the portable path needs a distinct value for each request")
	}
	rig := proftest.Start(t, brisk())
	var out bytes.Buffer
	if err := pprof.StartCPUProfile(&out); err != nil {
		t.Skip(err)
	}
	for range 20 {
		_ = rig.Do(t.Context(), "job", func(context.Context) error { proftest.Spin(20 * time.Millisecond); return nil })
	}
	pprof.StopCPUProfile()
	p, err := profile.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]bool{}
	for _, s := range p.Sample {
		for key, v := range s.Label {
			values[key+"="+strings.Join(v, ",")] = true
		}
	}
	if len(values) != 1 || !values["tailprof=request"] {
		t.Errorf("the CPU profile has the labels %v", values)
	}
}
