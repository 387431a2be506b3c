package e2etest

import (
	"context"
	"io"
	"runtime/debug"
	"runtime/trace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

const threshold = 50 * ms

func slowJob(context.Context) { phaseSleep(4 * threshold) }

func wantExact(rig *proftest.Rig) error {
	if rep := rig.Profile(slowJob); exactShare(rep) < 0.5 {
		return wrong(rep, "the timeline is missing")
	}
	return nil
}

// wantTicks fails unless the job is explained without the timeline, for a reason.
func wantTicks(t *testing.T, rig *proftest.Rig, why string) *report.Report {
	t.Helper()
	rep := rig.Profile(func(ctx context.Context) { rig.Dwell("slowJob", func() { slowJob(ctx) }) })
	if exactShare(rep) > 0 || !strings.Contains(rep.Verdict, "sleeping") {
		t.Error(wrong(rep, "want ticks alone"))
	}
	awaitTimeline(t, rig, false, why)
	return rep
}

func TestAHostsTraceMayStartAndStopDuringARecording(t *testing.T) {
	rig := proftest.Start(t, ample(threshold))
	var err error
	var recorded time.Duration
	rep := rig.Profile(func(context.Context) {
		awaitTimeline(t, rig, true, "recording")
		recorded = timed(func() {
			phaseSleep(threshold)
			err = trace.Start(io.Discard)
			phaseSleep(threshold)
			trace.Stop()
			phaseSleep(threshold)
		})
	})
	if err != nil || exactShare(rep)*float64(rep.Duration) < 0.9*float64(recorded-rep.Process.Stalled) {
		t.Error(wrong(rep, "recorded for %v; trace.Start: %v", recorded, err))
	}
}

func TestAnotherFlightRecorderComesFirst(t *testing.T) {
	hosts := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	if err := hosts.Start(); err != nil {
		t.Fatal(err)
	}
	defer hosts.Stop()
	rig := proftest.Start(t, usual(threshold))
	rep := wantTicks(t, rig, "another flight recorder")
	if !strings.Contains(strings.Join(rep.Notes, " "), "another flight recorder") || !strings.Contains(rig.Log(), "steps back") {
		t.Errorf("notes %q, log %s", rep.Notes, rig.Log())
	}
	if n, err := hosts.WriteTo(io.Discard); n == 0 || err != nil {
		t.Errorf("the host's recorder wrote %d bytes: %v", n, err)
	}

	hosts.Stop()
	proftest.Eventually(t, "the timeline is back", func() bool { return wantExact(rig) == nil })
}

func TestOfTwoProfilersOneRecords(t *testing.T) {
	first, config := recording(t, threshold), usual(threshold)
	config.Timeline = tailprof.TimelineAlways
	wantTicks(t, proftest.Start(t, config), "another flight recorder")
	if err := wantExact(first); err != nil {
		t.Error(err)
	}
}

func TestAlwaysSeesARequestFromItsStart(t *testing.T) {
	rig := recording(t, threshold)
	rep := rig.Profile(slowJob)
	if exactShare(rep) < 0.999-float64(rep.Process.Stalled)/float64(rep.Duration) || rep.Process.Estimated {
		t.Error(wrong(rep, "want all of it exact"))
	}
	if err := rig.Close(); err != nil || trace.IsEnabled() {
		t.Errorf("Close: %v; still tracing: %v", err, trace.IsEnabled())
	}
}

func TestOffLeavesTheFlightRecorderAlone(t *testing.T) {
	config := usual(threshold)
	t.Run("in the environment", func(t *testing.T) {
		t.Setenv("TAILPROF_TIMELINE", "off")
		wantTicks(t, proftest.Start(t, config), "TAILPROF_TIMELINE")
	})
	config.Timeline = tailprof.TimelineOff
	wantTicks(t, proftest.Start(t, config), "")
}

func TestRecorderStepsBackFromAFloodOfMessages(t *testing.T) {
	// A busy machine may not reach the default's limit. A small memory cap lowers it to a sixth.
	memoryLimit := debug.SetMemoryLimit(-1)
	if !*long {
		debug.SetMemoryLimit(64 << 20)
	}
	rig := proftest.Start(t, usual(threshold))
	debug.SetMemoryLimit(memoryLimit)
	var messages atomic.Int64
	var stop atomic.Bool
	defer stop.Store(true)
	ping, pong := make(chan int), make(chan int)
	go func() {
		for range ping {
			pong <- 1
		}
	}()
	go func() {
		defer close(ping)
		for ; !stop.Load(); messages.Add(2) {
			ping <- 1
			<-pong
		}
	}()

	var rep *report.Report
	took := timed(func() {
		rep = rig.Profile(func(ctx context.Context) {
			slowJob(ctx)
			awaitTimeline(t, rig, false, "too many events")
		})
	})
	s := statusOf(rig)
	t.Logf("%.0f messages a second; recorded for %.0f ms: %s",
		float64(messages.Load())/took.Seconds(), 1e3*s.Figures["timeline_recorded_seconds"], s.Sources["timeline"].Why)
	if trace.IsEnabled() || s.Figures["timeline_memory_bytes"] > 64<<20 || !strings.Contains(strings.Join(rep.Notes, " "), "too many events") {
		t.Error(wrong(rep, "tracing: %v", trace.IsEnabled()))
	}

	stop.Store(true)
	proftest.Eventually(t, "the timeline is back", func() bool { time.Sleep(200 * ms); return wantExact(rig) == nil })
}
