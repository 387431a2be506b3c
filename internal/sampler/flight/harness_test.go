package flight

import (
	"log/slog"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

// harness is a recorder with no samples, and with a budget that does not run out.
type harness struct {
	*Recorder
	t     testing.TB
	stats *stats.Set
}

func realFlight(cfg trace.FlightRecorderConfig) flight { return trace.NewFlightRecorder(cfg) }

func newHarness(t testing.TB, cfg Config, newFlight func(trace.FlightRecorderConfig) flight) *harness {
	cfg.Stats, cfg.Logger = new(stats.Set), slog.New(slog.DiscardHandler)
	if cfg.Running == nil {
		cfg.Running = func() []*request.Request { return nil }
	}
	if cfg.Hazard == nil {
		cfg.Hazard = func() string { return "" }
	}
	if cfg.Budget == nil {
		cfg.Budget = budget.New(2)
	}
	h := &harness{Recorder: start(cfg, newFlight), t: t, stats: cfg.Stats}
	t.Cleanup(h.Close)
	return h
}

// recordingHarness returns a harness that records from now on.
func recordingHarness(t testing.TB) *harness {
	h := newHarness(t, Config{}, realFlight)
	h.begin()
	return h
}

// begin starts recording, and keeps asking for it until the test ends.
func (h *harness) begin() {
	go func() {
		for h.t.Context().Err() == nil {
			h.Want()
			time.Sleep(10 * time.Millisecond)
		}
	}()
	h.eventually("the first drain", func() bool { return h.figure("timeline_trace_bytes") > 0 })
}

func (h *harness) eventually(what string, done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("still waiting for %s; the timeline is %+v", what, h.source())
		}
	}
}

func (h *harness) source() stats.Source { return h.stats.Snapshot().Sources[0] }

func (h *harness) figure(name string) float64 {
	figures := h.stats.Snapshot().Figures
	return figures[slices.IndexFunc(figures, func(f stats.Figure) bool { return f.Name == name })].Value
}

// profiled is a request that has ended.
type profiled = *evidence.Observation

// run runs handler on a goroutine of its own, as a request that no sample sees.
func run(handler func()) profiled {
	done := make(chan profiled)
	go func() {
		o := &evidence.Observation{Handler: label.GoroutineID(), Start: clock.Now(), Process: evidence.Process{Totals: report.Process{Estimated: true}}}
		handler()
		o.Facts.Summary = report.Summary{ID: "0123456789abcdef", Start: time.Now(), Duration: clock.Now() - o.Start, State: report.Done}
		done <- o
	}()
	return <-done
}

func (h *harness) report(o profiled) *report.Report {
	h.t.Helper()
	h.Await(o.Range().To)
	o.Trace = h.Trace(o.Range())
	rep := explain.Build(o)
	if err := reporttest.Check(rep); err != nil {
		h.t.Fatal(err)
	}
	if faults := h.figure("timeline_faults"); faults > 0 && h.source().On {
		h.t.Fatalf("%v faults; notes: %q", faults, rep.Notes)
	}
	return rep
}

func (h *harness) profile(handler func()) *report.Report {
	h.t.Helper()
	return h.report(run(handler))
}

func fanOut(children ...func()) {
	var wg sync.WaitGroup
	for _, child := range children {
		wg.Go(child)
	}
	wg.Wait()
}

func has(frames report.Stack, function string) bool {
	return slices.ContainsFunc(frames, func(f *report.Frame) bool { return strings.HasSuffix(f.Func, function) })
}

// timeIn adds up the intervals that pass through a function, in any of states or in all.
func timeIn(intervals []report.Interval, function string, states ...report.State) (total time.Duration) {
	for _, iv := range intervals {
		if has(iv.Stack, function) && (len(states) == 0 || slices.Contains(states, iv.State)) {
			total += iv.Duration() * time.Duration(1+iv.Alike)
		}
	}
	return total
}

func describe(rep *report.Report) string { return reporttest.Outline(rep) }

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

//go:noinline
func compute(d time.Duration) (x uint64) {
	for began := time.Now(); time.Since(began) < d; {
		for i := range uint64(5000) {
			x = x*31 + i
		}
	}
	return x
}
