package tailprof_test

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

// A request that takes a beat is slow under brisk.
const beat = 200 * time.Millisecond

// brisk has the budget to sample at the full rate in every build.
func brisk() tailprof.Config {
	return tailprof.Config{SLA: 100 * time.Millisecond, CPUBudget: 0.5, Timeline: tailprof.TimelineOff}
}

// bothSources runs a check with ticks alone, and with the timeline.
func bothSources(t *testing.T, check func(*testing.T, *proftest.Rig) error) {
	for name, mode := range map[string]tailprof.TimelineMode{"ticks": tailprof.TimelineOff, "timeline": tailprof.TimelineAlways} {
		t.Run(name, func(t *testing.T) {
			config := brisk()
			config.Timeline = mode
			if err := check(t, proftest.Start(t, config)); err != nil {
				t.Error(err)
			}
		})
	}
}

// dwell keeps a request in job until the profiler has seen it under part.
func dwell(ctx context.Context, rig *proftest.Rig, part string, job func(context.Context)) time.Duration {
	return rig.Dwell(part, func() { job(ctx) })
}

func covers(rep *report.Report, view report.View, part string, took time.Duration) error {
	return proftest.Covers(rep, fmt.Sprintf("%s in the %s view", part, view), proftest.Under(rep.Profile(view), part), took)
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func verdictHas(rep *report.Report, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(rep.Verdict, part) {
			return fmt.Errorf("the verdict %q lacks %q", rep.Verdict, part)
		}
	}
	return nil
}

func absent(p *report.Profile, part string) error {
	if d := proftest.Under(p, part); d != 0 {
		return fmt.Errorf("%s has %v, want none", part, d)
	}
	return nil
}

// filesIn returns the paths below dir that end in suffix.
func filesIn(t *testing.T, dir, suffix string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}
