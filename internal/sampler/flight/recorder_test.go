package flight

import (
	"bytes"
	"context"
	"io"
	"runtime/trace"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

// editedFlight is a flight recorder whose every write is changed on the way.
type editedFlight struct {
	flight
	edit func([]byte) []byte
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (f editedFlight) WriteTo(w io.Writer) (int64, error) {
	return f.flight.WriteTo(writerFunc(func(p []byte) (int, error) { return w.Write(f.edit(bytes.Clone(p))) }))
}

func edited(edit func([]byte) []byte) func(trace.FlightRecorderConfig) flight {
	return func(cfg trace.FlightRecorderConfig) flight { return editedFlight{realFlight(cfg), edit} }
}

func (h *harness) stepsBack(why string) {
	h.t.Helper()
	h.eventually("a step back", func() bool { h.Want(); return !h.source().On })
	if source := h.source(); !strings.Contains(source.Why, why) {
		h.t.Fatalf("the reason is %q, want %q", source.Why, why)
	}
}

func TestTraceOfALaterGoDegradesVisibly(t *testing.T) {
	for name, edit := range map[string]func([]byte) []byte{
		"version": func(p []byte) []byte { return bytes.Replace(p, []byte("go 1."), []byte("go 9."), 1) },
		"framing": func(p []byte) []byte { return p[:min(len(p), 16)] },
		"events": func(p []byte) []byte {
			if len(p) > 128 {
				copy(p[40:], bytes.Repeat([]byte{120}, len(p)))
			}
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, Config{}, edited(edit))
			h.stepsBack("cannot read the trace of go")
			rep := h.profile(func() { h.Want(); nap(20 * ms) })
			if trace.IsEnabled() || h.figure("timeline_recordings") != 1 || !strings.Contains(rep.Notes[0], "cannot read") {
				t.Errorf("tracing %v, notes %q", trace.IsEnabled(), rep.Notes)
			}
		})
	}
}

func TestPanicWhileDrainingStopsTheRecorderOnly(t *testing.T) {
	h := newHarness(t, Config{}, edited(func([]byte) []byte { panic("broken") }))
	h.stepsBack("panic: broken")
	if trace.IsEnabled() {
		t.Error("the runtime is still tracing")
	}
}

func TestRecordingEndsWhenQuietAndFreesItsMemory(t *testing.T) {
	// With the bucket half empty it does not linger.
	bucket := budget.New(1)
	bucket.Spend(bucket.Capacity() * 65 / 100)
	h := newHarness(t, Config{Budget: bucket}, realFlight)
	if rep := h.profile(func() {}); h.RecordingSince() != 0 || rep.Critical[0].Source != report.NoSource {
		t.Fatal("it recorded unasked")
	}
	h.eventually("the start", func() bool { h.Want(); return h.RecordingSince() != 0 })
	s := run(func() { nap(20 * ms); h.Want() })
	h.eventually("the stop", func() bool { return !trace.IsEnabled() && h.RecordingSince() == 0 })
	if h.figure("timeline_generations_decoded") != 0 || h.figure("timeline_cpu_seconds") == 0 {
		t.Error("want recording paid for, and nothing decoded that no report needed")
	}
	if rep := h.report(s); timeIn(rep.Critical, "nap") < 20*ms {
		t.Errorf("the last drain is missing: %s", describe(rep))
	}

	h.Close()
	controller := newController(h.Recorder, nil)
	for _, e := range h.archive.entries {
		e.usedAt -= keepFor
	}
	controller.tidy()
	if held := h.figure("timeline_memory_bytes"); held != 0 {
		t.Errorf("%v bytes held", held)
	}
}

func TestRunningRequestKeepsItsEvidence(t *testing.T) {
	marker := label.NewMarker()
	defer marker.Release()
	registry := request.NewRegistry(request.Config{Marker: marker, Stats: new(stats.Set)})
	registry.Begin(t.Context(), &request.Spec{})
	h := newHarness(t, Config{Running: func() []*request.Request { return registry.Running(nil) }}, realFlight)
	h.begin()
	h.Close()
	for _, e := range h.archive.entries {
		e.usedAt -= 2 * keepFor
	}
	newController(h.Recorder, nil).tidy()
	if len(h.archive.entries) == 0 {
		t.Error("it was dropped")
	}
}

func TestSpentBudgetStopsRecording(t *testing.T) {
	bucket := budget.New(1)
	h := newHarness(t, Config{Budget: bucket}, realFlight)
	h.begin()
	s := run(func() {
		nap(30 * ms)
		bucket.Spend(bucket.Capacity() * 14 / 10)
		h.stepsBack("budget was spent")
		nap(30 * ms)
	})
	rep := h.report(s)
	if last := rep.Critical[len(rep.Critical)-1]; last.Source != report.NoSource || timeIn(rep.Critical, "nap") < 30*ms ||
		!strings.Contains(rep.Notes[0], "budget was spent") || !rep.Process.Estimated {
		t.Error(describe(rep))
	}
}

func TestBudgetTooSmallForOneRecordingSaysWhatItTakes(t *testing.T) {
	h := newHarness(t, Config{Budget: budget.New(0.0001)}, realFlight)
	h.stepsBack("takes a CPU budget of at least")
	if h.figure("timeline_recordings") != 0 {
		t.Error("it recorded")
	}
}

func TestFloodThatNoMetricShowsIsSeenAtTheNextDrain(t *testing.T) {
	h := newHarness(t, Config{MaxBytes: 1 << 20}, realFlight)
	h.begin()
	rep := h.profile(func() {
		for range 30000 {
			trace.Log(context.Background(), "host", "annotation")
			trace.StartRegion(context.Background(), "region").End()
		}
	})
	h.stepsBack("too many events")
	if held := h.figure("timeline_memory_bytes"); held > 1<<20 || h.figure("dropped_timeline_generations") == 0 || len(rep.Notes) == 0 {
		t.Errorf("%v bytes held; notes %q", held, rep.Notes)
	}
}

func TestLongRequestStaysUnderTheCapWithItsTotalRight(t *testing.T) {
	var most int64
	h := newHarness(t, Config{}, realFlight)
	h.archive.mu.Lock()
	h.archive.limit = 100 << 10 // reached in a moment, at a rate that is no flood
	h.archive.mu.Unlock()
	h.begin()
	s := run(func() {
		h.eventually("an eviction", func() bool {
			h.report(run(func() { fanOut(slices.Repeat([]func(){func() { nap(ms) }}, 100)...) }))
			most = max(most, h.archive.size()-h.archive.stackBytes.Load())
			return h.figure("dropped_timeline_generations") > 0
		})
	})
	rep := h.report(s)
	if most > 110<<10 || !strings.Contains(rep.Notes[0], "memory cap") {
		t.Errorf("%d bytes held at most: %s", most, describe(rep))
	}
}

func TestHazardKeepsTheRecorderOffAndSaysWhy(t *testing.T) {
	h := newHarness(t, Config{Always: true, Hazard: func() string { return "it would crash" }}, realFlight)
	h.stepsBack("it would crash")
	if rep := h.profile(h.Want); h.figure("timeline_recordings") != 0 || !strings.Contains(rep.Notes[0], "it would crash") {
		t.Error(describe(rep))
	}
}

func TestCloseDrainsWhatIsAwaited(t *testing.T) {
	h := recordingHarness(t)
	s := run(func() { nap(20 * ms) })
	h.Close()
	h.Close()
	if rep := h.report(s); trace.IsEnabled() || timeIn(rep.Critical, "nap") < 20*ms {
		t.Errorf("tracing %v: %s", trace.IsEnabled(), describe(rep))
	}
}
