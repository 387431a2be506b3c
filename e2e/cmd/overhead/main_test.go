package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func TestMain(m *testing.M) {
	serveIfChild()
	os.Exit(m.Run())
}

// printed runs the command briefly, and looks for each pattern in its output.
func printed(t *testing.T, args string, patterns ...string) error {
	var out strings.Builder
	if err := run(strings.Fields("-seconds 1 -warmup 100ms -reps 1 -peer-reps 1 "+args), &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			return fmt.Errorf("no %s in:\n%s", pattern, &out)
		}
	}
	return nil
}

func TestOnePair(t *testing.T) {
	dir := t.TempDir()
	err := printed(t, "-scenarios slow -subjects tailprof -cpuprofile "+dir,
		`\| 1% slow \| tailprof \| 1 \| [1-9]\d+ \| \d\.\d{3} \|`, `\| 1% slow \| [1-9]\d+ \| [1-9]\d+ \| \d+ \| \d+\.\d \|`)
	if err != nil {
		t.Error(err)
	}
	if profiles, _ := filepath.Glob(filepath.Join(dir, "*.pprof")); len(profiles) != 2 {
		t.Errorf("CPU profiles: %v, want one of each server", profiles)
	}
}

func TestIncidentAndSQL(t *testing.T) {
	err := printed(t, "-scenarios sql,incident -subjects tailprof -idle 10",
		`\| sql, 10 idle goroutines \| tailprof \| 1 \| [1-9]\d+ \| \d\.\d{3} \|.* CPU 1.035 \|`,
		`\| incident, 10 idle goroutines \| 118 \| [1-9]\d+ \| [1-9]\d+ \| 1 \| \d+\.\d \| [1-9]\d* \| (9\d|100)\.\d \|`)
	if err != nil {
		t.Error(err)
	}
}

// Retried, since its subject is real time: how much of it each profiler explains.
func TestEachSubjectsOutputIsRead(t *testing.T) {
	for subject, want := range map[string]string{
		ours: `[5-9]\d|100`, flight: `[5-9]\d|100`, cpuLabels: `[1-9]|[1-3]\d`, fgprofName: `cannot tell requests apart \| ([5-9]\d|100)`,
	} {
		proftest.Retry(t, func() error { return printed(t, "-scenarios explain -subjects "+subject, subject+` \| (`+want+`) `) })
	}
}

func TestTooMuchTimeCountsAsError(t *testing.T) {
	truth := map[string]time.Duration{"a": 600, "b": 400}
	if got := explained(map[string]time.Duration{"a": 700, "b": 250}, truth); got != 0.75 {
		t.Errorf("explained %v, want 0.75", got)
	}
}

func TestUnknownNameIsRefused(t *testing.T) {
	if err := run([]string{"-subjects", "perf"}, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), "fgprof") {
		t.Errorf("got %v, want an error that lists the subjects", err)
	}
}
