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

// resource may grow by its slack between two readings, and never pass its limit.
type resource struct {
	name                      string
	slack, slackAtRest, limit float64
	read                      func(dir string) (float64, error)
}

const maxDiskMiB = maxDisk / inspect.MiB

var resources = []resource{
	{"live heap, MiB", 3, 1, 128, func(string) (float64, error) { return float64(inspect.LiveHeap()) / inspect.MiB, nil }},
	{"goroutines", 20, 20, 1000, func(string) (float64, error) { return float64(runtime.NumGoroutine()), nil }},
	{"descriptors", 10, 10, 200, func(string) (float64, error) {
		open, err := os.ReadDir("/dev/fd")
		return float64(len(open)), err
	}},
	// A short run does not reach the limit, and may grow up to it.
	{"files, MiB", maxDiskMiB, maxDiskMiB, maxDiskMiB, func(dir string) (float64, error) {
		return float64(inspect.FileBytes(dir)) / inspect.MiB, nil
	}},
}

// readings has a series for each resource.
type readings [][]float64

// take reads each resource once more.
func (r *readings) take(dir string) error {
	if *r == nil {
		*r = make(readings, len(resources))
	}
	for i, resource := range resources {
		value, err := resource.read(dir)
		if err != nil {
			return err
		}
		(*r)[i] = append((*r)[i], value)
	}
	return nil
}

// watch takes readings for a while.
func (r *readings) watch(duration time.Duration, dir string, log io.Writer) error {
	// An odd number, so that readings do not keep step with the load.
	count := min(max(int(duration/time.Second), 8), 240) | 1
	start := time.Now()
	for n := 1; n <= count; n++ {
		time.Sleep(time.Until(start.Add(duration * time.Duration(n) / time.Duration(count))))
		if err := r.take(dir); err != nil {
			return err
		}
		if n%12 == 0 {
			line := time.Since(start).Round(time.Second).String()
			for i, series := range *r {
				line += fmt.Sprintf("; %s: %.4g", resources[i].name, series[len(series)-1])
			}
			fmt.Fprintln(log, line)
		}
	}
	return nil
}

// floors returns the lower quartiles of the second and the last quarter. A leak
// lifts that floor, and a burst does not. The first quarter fills the caches.
func (r readings) floors() readings {
	floors := make(readings, len(r))
	for i, series := range r {
		for _, quarter := range []int{1, 3} {
			part := slices.Sorted(slices.Values(series[len(series)*quarter/4 : len(series)*(quarter+1)/4]))
			floors[i] = append(floors[i], part[len(part)/4])
		}
	}
	return floors
}

// judge checks the readings under load against the limits, and for growth either
// two readings at rest or, without any, the floors.
func judge(w io.Writer, loaded, atRest readings) error {
	method, levels := "At rest after each of two rounds", atRest
	if atRest == nil {
		method, levels = "Lower quartile of the second and last quarter", loaded.floors()
	}
	var errs []error
	fmt.Fprintf(w, "| %s | Earlier | Later | Peak under load | Limit |\n| --- | --- | --- | --- | --- |\n", method)
	for i, r := range resources {
		earlier, later, peak := levels[i][0], levels[i][1], slices.Max(loaded[i])
		fmt.Fprintf(w, "| %s | %.3g | %.3g | %.3g | %g |\n", r.name, earlier, later, peak, r.limit)
		slack := r.slack
		if atRest != nil {
			slack = r.slackAtRest
		}
		if later > earlier+slack {
			errs = append(errs, fmt.Errorf("%s grew from %.3g to %.3g, by more than %g", r.name, earlier, later, slack))
		}
		if peak > r.limit {
			errs = append(errs, fmt.Errorf("%s reached %.3g, past %g", r.name, peak, r.limit))
		}
	}
	return errors.Join(errs...)
}
