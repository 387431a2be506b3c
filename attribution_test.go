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
		took := map[string]chan time.Duration{"/sleepABeat": make(chan time.Duration, 1), "/waitForMutex": make(chan time.Duration, 1)}
		url := rig.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var child sync.WaitGroup
			child.Go(func() { took[r.URL.Path] <- dwell(r.Context(), rig, r.URL.Path[1:], work[r.URL.Path]) })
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
					errs = append(errs, covers(rep, report.AllView, path[1:], <-took[path]))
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
			took = rig.Dwell("sleepABeat", func() {
				var children sync.WaitGroup
				for range 10 {
					children.Go(func() { sleepABeat(ctx) })
				}
				children.Wait()
			})
		})
		return errors.Join(
			proftest.Near("the critical view", time.Duration(rep.Profile(report.CriticalView).Total()), rep.Duration, 0.02),
			covers(rep, report.CriticalView, "sleepABeat", took),
			covers(rep, report.HandlerView, "WaitGroup).Wait", took),
			absent(rep.Profile(report.HandlerView), "sleepABeat"),
			proftest.Covers(rep, "the mean child", proftest.Under(rep.Profile(report.AllView), "sleepABeat")/10, took),
			verdictHas(rep, "sleeping", "sleepABeat"))
	})
}

func TestChildsLaneHasTheApplicationsName(t *testing.T) {
	bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
		rep := rig.Profile(func(context.Context) {
			rig.Dwell("firstWait", func() {
				var child sync.WaitGroup
				child.Go(firstWait)
				child.Wait()
			})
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
			dwell(ctx, rig, "waitForChannel", waitForChannel)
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
		var slept, waited time.Duration
		rep := rig.Profile(func(ctx context.Context) {
			pprof.Do(ctx, pprof.Labels("tenant", "a"), func(ctx context.Context) { slept = dwell(ctx, rig, "sleepABeat", sleepABeat) })
			pprof.Do(context.Background(), pprof.Labels("tenant", "b"), func(ctx context.Context) {
				waited = rig.Dwell("waitForMutex", func() { waitForMutex(ctx) }, report.UnobservedFrame)
			})
		})
		// A fresh context drops the mark, and no other frame may get that time.
		lost := proftest.Under(rep.Profile(report.HandlerView), report.UnobservedFrame, "waitForMutex")
		return errors.Join(covers(rep, report.HandlerView, "sleepABeat", slept), proftest.Covers(rep, "the rest", lost, waited))
	})
}

func TestDeepStacks(t *testing.T) {
	for _, depth := range []int{40, 150, 1100} {
		t.Run(fmt.Sprint(depth), func(t *testing.T) {
			bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
				var took time.Duration
				rep := rig.Profile(func(ctx context.Context) {
					took = rig.Dwell("sleepABeat", func() { proftest.Deep(depth, func() { sleepABeat(ctx) }) })
				})
				p := rep.Profile(report.HandlerView)
				if root := p.Samples[0].Stack[0].Func; (root == report.TruncatedFrame) != (depth > 128) {
					return fmt.Errorf("the stack begins with %s", root)
				}
				return covers(rep, report.HandlerView, "sleepABeat", took)
			})
		})
	}
}

func TestJobInsideARequestCountsForBoth(t *testing.T) {
	bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
		var waited, slept time.Duration
		_ = rig.Do(context.Background(), "outer", func(ctx context.Context) error {
			waited = dwell(ctx, rig, "waitForMutex", waitForMutex)
			return rig.Do(ctx, "inner", func(ctx context.Context) error {
				slept = dwell(ctx, rig, "sleepABeat", sleepABeat)
				return io.EOF
			})
		})
		var errs []error
		for range 2 {
			rep := rig.Next()
			p := rep.Profile(report.HandlerView)
			errs = append(errs, covers(rep, report.HandlerView, "sleepABeat", slept))
			if rep.Name == "outer" {
				errs = append(errs, covers(rep, report.HandlerView, "waitForMutex", waited))
			}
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
