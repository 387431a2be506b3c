package trace_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime/pprof"
	rtrace "runtime/trace"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/exp/trace"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func TestTheCPUProfilerAndAHostsTraceWorkBesideTheRecorder(t *testing.T) {
	var cpu, events bytes.Buffer
	if err := errors.Join(pprof.StartCPUProfile(&cpu), rtrace.Start(&events)); err != nil {
		t.Skip("the test binary is being profiled:", err)
	}
	rig := proftest.Start(t, tailprof.Config{SLA: 100 * time.Millisecond, CPUBudget: 1, Timeline: tailprof.TimelineAlways})
	proftest.Eventually(t, "the recorder runs", func() bool { return strings.Contains(rig.Status().Sources["timeline"].Why, "recording") })
	rep := rig.Profile(func(context.Context) { time.Sleep(200 * time.Millisecond) })
	if !slices.ContainsFunc(rep.Critical, func(iv report.Interval) bool {
		return iv.Source == report.Exact && iv.Duration() > 100*time.Millisecond
	}) {
		t.Errorf("the recorder did not time the sleep: %s %q", rep.Verdict, rep.Notes)
	}
	rtrace.Stop()
	pprof.StopCPUProfile()

	if _, err := profile.Parse(&cpu); err != nil {
		t.Errorf("the CPU profile: %v", err)
	}
	reader, err := trace.NewReader(&events)
	for err == nil {
		_, err = reader.ReadEvent()
	}
	if !errors.Is(err, io.EOF) {
		t.Errorf("the host's trace: %v", err)
	}
}
