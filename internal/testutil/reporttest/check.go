// Package reporttest holds what tests of reports share.
package reporttest

import (
	"errors"
	"fmt"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Check returns every way in which r breaks the data model's promises.
func Check(r *report.Report) error {
	var errs []error
	if len(r.ID) != 16 || r.Start.IsZero() || r.Duration <= 0 || r.Verdict == "" || r.State == "" {
		errs = append(errs, fmt.Errorf("incomplete summary %+v", r.Summary))
	}
	if len(r.Lanes) == 0 || r.Lanes[0].Role != report.Handler {
		return errors.Join(append(errs, errors.New("the first lane is not the handler"))...)
	}
	for i, lane := range r.Lanes {
		if i > 0 && lane.Role == report.Handler {
			errs = append(errs, fmt.Errorf("lane %d is a second handler", i))
		}
		if err := checkIntervals(lane.Intervals, r.Duration, i == 0); err != nil {
			errs = append(errs, fmt.Errorf("lane %d (%s): %w", i, lane.Name, err))
		}
	}
	if err := checkIntervals(r.Critical, r.Duration, true); err != nil {
		errs = append(errs, fmt.Errorf("critical path: %w", err))
	}
	for _, b := range r.Blames {
		if b.Held > b.Waited || b.DoingFor > b.Held || b.Waited > r.Duration {
			errs = append(errs, fmt.Errorf("blame of %v doing, %v held, %v waited in %v", b.DoingFor, b.Held, b.Waited, r.Duration))
		}
	}
	return errors.Join(errs...)
}

func checkIntervals(intervals []report.Interval, total time.Duration, gapless bool) error {
	var at time.Duration
	for i, iv := range intervals {
		switch {
		case iv.Start < at || iv.End <= iv.Start || iv.End > total:
			return fmt.Errorf("interval %d is %v to %v, after %v, of %v", i, iv.Start, iv.End, at, total)
		case gapless && (iv.Start != at || iv.Alike != 0):
			return fmt.Errorf("interval %d leaves a gap at %v or counts twice", i, at)
		case len(iv.Stack) == 0 || iv.State == "" || iv.Source == "":
			return fmt.Errorf("interval %d lacks a stack, state or source", i)
		}
		at = iv.End
	}
	if gapless && at != total {
		return fmt.Errorf("ends at %v of %v", at, total)
	}
	return nil
}
