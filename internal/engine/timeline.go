package engine

import (
	"context"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight"
	"github.com/tailprof/tailprof/report"
)

// timelineSource fits the recorder to the tick loop and the pipeline. It is nil
// when the timeline is off.
type timelineSource flight.Recorder

func (t *timelineSource) recorder() *flight.Recorder { return (*flight.Recorder)(t) }

func startTimeline(e *Engine, maxBytes int64) *timelineSource {
	if why := e.settings.TimelineOff; why != "" {
		e.stats.SetSource("timeline", false, why)
		return nil
	}
	return (*timelineSource)(flight.New(flight.Config{
		Always: e.settings.TimelineAlways, Budget: e.budget, Stats: &e.stats, Logger: e.settings.Logger, MaxBytes: maxBytes,
		Running: func() []flight.Subject {
			var subjects []flight.Subject
			for _, r := range e.registry.Running(nil) {
				subjects = append(subjects, subject(r, clock.Never))
			}
			return subjects
		},
	}))
}

func subject(r *request.Request, end clock.Time) flight.Subject {
	s := flight.Subject{ID: r.ID(), Name: r.Name(), Start: r.Start(), End: end, Goroutine: r.Goroutine()}
	for _, stint := range r.Stints() {
		s.Attached = append(s.Attached, flight.Stint(stint))
	}
	return s
}

func (t *timelineSource) Want() {
	if t != nil {
		t.recorder().Want()
	}
}

func (t *timelineSource) Dismiss() {
	if t != nil {
		t.recorder().Dismiss()
	}
}

func (t *timelineSource) Recording() bool { return t != nil && t.recorder().Recording() }

// A shorter request cannot have held anything for long.
const minHolder = 5 * time.Millisecond

func (t *timelineSource) finished(r *request.Request, end clock.Time) {
	if t.Recording() {
		t.recorder().Finished(subject(r, end))
	}
}

func (t *timelineSource) Await(ctx context.Context, until clock.Time, hurry <-chan struct{}) {
	if t != nil {
		t.recorder().Await(ctx, until, hurry)
	}
}

func (t *timelineSource) Refine(r *request.Request, end clock.Time, rep *report.Report) {
	if t != nil {
		t.recorder().Refine(subject(r, end), rep)
	}
}

func (t *timelineSource) Close() {
	if t != nil {
		t.recorder().Close()
	}
}
