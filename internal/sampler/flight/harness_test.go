package flight

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/trace"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

// harness is a recorder with no ticks, and with a budget that does not run out.
type harness struct {
	*Recorder
	t     testing.TB
	stats *stats.Set
}

func realFlight(cfg trace.FlightRecorderConfig) flight { return trace.NewFlightRecorder(cfg) }

func newHarness(t testing.TB, cfg Config, newFlight func(trace.FlightRecorderConfig) flight) *harness {
	cfg.Stats, cfg.Logger = new(stats.Set), slog.New(slog.DiscardHandler)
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

// request runs handler on a goroutine of its own.
func request(handler func()) Subject {
	done := make(chan Subject)
	go func() {
		s := Subject{Name: "job", Goroutine: label.GoroutineID(), Start: clock.Now()}
		s.ID = fmt.Sprintf("%016x", int64(s.Start))
		handler()
		s.End = clock.Now()
		done <- s
	}()
	return <-done
}

// unobserved returns the report of a request that no tick saw.
func unobserved(s Subject) *report.Report {
	all := []report.Interval{{End: s.End - s.Start, Stack: stack.UnobservedStack, State: report.Unobserved, Source: report.NoSource}}
	return &report.Report{
		Summary: report.Summary{ID: s.ID, Start: clock.Wall(s.Start), Duration: s.End - s.Start, State: report.Done, Verdict: "none yet"},
		Lanes:   []report.Lane{{Name: "handler", Role: report.Handler, Intervals: all}}, Critical: all,
		Process: report.Process{Estimated: true},
	}
}

var hurry = func() chan struct{} { c := make(chan struct{}); close(c); return c }()

func (h *harness) refine(s Subject, rep *report.Report) *report.Report {
	h.t.Helper()
	h.Await(context.Background(), s.End, hurry)
	h.Refine(s, rep)
	if err := reporttest.Check(rep); err != nil {
		h.t.Fatal(err)
	}
	if faults := h.figure("timeline_faults"); faults > 0 && h.source().On {
		h.t.Fatalf("%v faults; notes: %q", faults, rep.Notes)
	}
	return rep
}

func (h *harness) report(s Subject) *report.Report { h.t.Helper(); return h.refine(s, unobserved(s)) }

func (h *harness) profile(handler func()) *report.Report {
	h.t.Helper()
	return h.report(request(handler))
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

func allIntervals(rep *report.Report) (all []report.Interval) {
	for _, lane := range rep.Lanes {
		all = append(all, lane.Intervals...)
	}
	return all
}

func names(frames report.Stack) string {
	var short []string
	for _, f := range frames {
		short = append(short, fmt.Sprintf("%s:%d", f.Func[strings.LastIndexByte(f.Func, '/')+1:], f.Line))
	}
	return strings.Join(short, " > ")
}

// describe is for the message of a failure.
func describe(rep *report.Report) string {
	var b strings.Builder
	for _, iv := range rep.Critical {
		if iv.Duration() > rep.Duration/200 {
			fmt.Fprintf(&b, "\n%12v +%-12v %s %s %s %s", iv.Start, iv.Duration(), iv.Source, iv.State, iv.Reason, names(iv.Stack))
		}
	}
	for _, blame := range rep.Blames {
		fmt.Fprintf(&b, "\ngoroutine %d %q held %v of %v, %v in %s; released in %s",
			blame.Goroutine, blame.RequestID, blame.Held, blame.Waited, blame.DoingFor, names(blame.Doing), names(blame.Released))
	}
	return fmt.Sprintf("%s\n%d lanes, notes %q", &b, len(rep.Lanes), rep.Notes)
}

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
