package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/inspect"
)

// A resource is flat if its lower quartile over the run's last quarter is at most
// slack above that over the second. A leak lifts that floor, and a burst does not.
// The first quarter fills the caches.
var resources = []struct {
	name         string
	slack, limit float64
	read         func(dir string) (float64, error)
}{
	{"live heap, MiB", 3, 128, func(string) (float64, error) { return float64(inspect.LiveHeap()) / inspect.MiB, nil }},
	{"goroutines", 20, 1000, func(string) (float64, error) { return float64(runtime.NumGoroutine()), nil }},
	{"descriptors", 10, 200, func(string) (float64, error) {
		open, err := os.ReadDir("/dev/fd")
		return float64(len(open)), err
	}},
	// A short run does not reach the limit, and may grow up to it.
	{"files, MiB", maxDisk / inspect.MiB, maxDisk / inspect.MiB, func(dir string) (float64, error) {
		return float64(inspect.FileBytes(dir)) / inspect.MiB, nil
	}},
}

// watch returns each resource's samples.
func watch(duration time.Duration, dir string, log io.Writer) ([][]float64, error) {
	// An odd number, so that samples do not keep step with the load.
	count := min(max(int(duration/time.Second), 16), 240) | 1
	samples, start := make([][]float64, len(resources)), time.Now()
	for n := 1; n <= count; n++ {
		time.Sleep(time.Until(start.Add(duration * time.Duration(n) / time.Duration(count))))
		line := time.Since(start).Round(time.Second).String()
		for i, r := range resources {
			value, err := r.read(dir)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], value)
			line += fmt.Sprintf("; %s: %.4g", r.name, value)
		}
		if n%12 == 0 {
			fmt.Fprintln(log, line)
		}
	}
	return samples, nil
}

func judge(w io.Writer, samples [][]float64) error {
	var errs []error
	fmt.Fprint(w, "| Lower quartile, by quarter of the run | 1 | 2 | 3 | 4 | Peak | Limit |\n| --- | --- | --- | --- | --- | --- | --- |\n")
	for i, r := range resources {
		var q [4]float64
		for k := range q {
			part := slices.Sorted(slices.Values(samples[i][len(samples[i])*k/4 : len(samples[i])*(k+1)/4]))
			q[k] = part[len(part)/4]
		}
		peak := slices.Max(samples[i])
		fmt.Fprintf(w, "| %s | %.3g | %.3g | %.3g | %.3g | %.3g | %g |\n", r.name, q[0], q[1], q[2], q[3], peak, r.limit)
		if q[3] > q[1]+r.slack {
			errs = append(errs, fmt.Errorf("%s grew from %.3g to %.3g, by more than %g", r.name, q[1], q[3], r.slack))
		}
		if peak > r.limit {
			errs = append(errs, fmt.Errorf("%s reached %.3g, past %g", r.name, peak, r.limit))
		}
	}
	return errors.Join(errs...)
}
