// Soak runs a profiled service under a mixed load on loopback: HTTP, gRPC, jobs,
// goroutine churn, finalizers, panics, wrapped calls, incidents and readers of
// /profiles. It fails unless heap, goroutines, descriptors and disk stay flat,
// every profile is valid, and the incidents' holders are found.
//
//	go run ./cmd/soak -duration 20m
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/sink"
)

// The limits are small, so that the run is spent at them.
const (
	maxDisk = 2 * inspect.MiB
	sla     = 200 * time.Millisecond
	period  = 2 * time.Second
)

func main() {
	duration := flag.Duration("duration", 20*time.Minute, "how long the load runs; at least 1s")
	if flag.Parse(); *duration < time.Second || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := soak(*duration, os.Stdout, os.Stderr); err != nil {
		fmt.Printf("\nFAIL\n%v\n", err)
		os.Exit(1)
	}
	fmt.Println("\nPASS")
}

func soak(duration time.Duration, out, log io.Writer) error {
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	goroutines, cpu, tally := runtime.NumGoroutine(), inspect.CPU(), newTally()
	prof, err := tailprof.New(tailprof.Config{
		SLA: sla, Dir: dir, MaxDiskBytes: maxDisk, Period: period,
		Logger: slog.New(slog.NewTextHandler(tally, &slog.HandlerOptions{Level: slog.LevelError})),
		Sinks: []sink.Sink{sink.Func(func(_ context.Context, c sink.Capture) error {
			stored, err := pproffmt.DecodeReport(c.Pprof)
			if err == nil {
				err = errors.Join(reporttest.Check(c.Report), reporttest.Check(stored))
			}
			tally.note("profiles checked as they were saved", err)
			tally.noteCulprit(c.Report)
			return nil
		})},
	})
	if err != nil {
		return err
	}
	defer prof.Close()
	s, err := startService(prof)
	if err != nil {
		return err
	}
	var findings strings.Builder
	if duration >= shortestSteady {
		err = runSteadily(s, tally, duration, dir, &findings, log)
	} else {
		err = runInRounds(s, tally, duration, dir, &findings, log)
	}
	s.stop()
	err = errors.Join(err, prof.Close())

	figures, statusErr := s.pages.Figures()
	fmt.Fprintf(out, "%v, %s, %.2f CPUs in all.\n\n%s", duration, runtime.Version(), (inspect.CPU()-cpu).Seconds()/duration.Seconds(), &findings)
	tally.write(out, figures)
	return errors.Join(err, statusErr, s.checkIncidents(tally), tally.err(), checkFigures(figures), awaitGoroutines(goroutines))
}

// The timeline's history alone takes ten seconds to fill, and comes and goes with
// the budget. A shorter run has no steady state to compare.
const shortestSteady = 4 * time.Minute

// runSteadily compares the floors of one unbroken load.
func runSteadily(s *service, t *tally, duration time.Duration, dir string, out, log io.Writer) error {
	var loaded readings
	defer startLoad(s.activities(), t)()
	if err := loaded.watch(duration, dir, log); err != nil {
		return err
	}
	return judge(out, loaded, nil)
}

// runInRounds compares what is left after each of two equal loads.
func runInRounds(s *service, t *tally, duration time.Duration, dir string, out, log io.Writer) error {
	var loaded, left readings
	for range 2 {
		stopLoad := startLoad(s.activities(), t)
		err := loaded.watch(duration/2, dir, log)
		stopLoad()
		if err := errors.Join(err, s.fillCaches(), s.awaitRest(), left.take(dir)); err != nil {
			return err
		}
	}
	return judge(out, loaded, left)
}

func checkFigures(f map[string]float64) error {
	var errs []error
	if f["captured"] == 0 || f["captured"]+f["dropped_captures"] != f["slow_requests"] {
		errs = append(errs, fmt.Errorf("%v requests were slow, %v captured and %v dropped", f["slow_requests"], f["captured"], f["dropped_captures"]))
	}
	// A profile that the sink missed was not checked.
	for _, name := range []string{"dropped_sink_captures", "dropped_periods", "dropped_ticks", "timeline_faults", "queries_failed", "disk_damaged_files"} {
		if value, ok := f[name]; !ok || value != 0 {
			errs = append(errs, fmt.Errorf("/status has %s %v (present: %v), want 0", name, value, ok))
		}
	}
	return errors.Join(errs...)
}

func awaitGoroutines(before int) error {
	for end := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			stacks := make([]byte, 16<<10)
			return fmt.Errorf("%d goroutines after Close, and %d before New:\n%s", runtime.NumGoroutine(), before, stacks[:runtime.Stack(stacks, true)])
		}
	}
	return nil
}
