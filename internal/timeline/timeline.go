// Package timeline turns Go's flight recorder into exact evidence about slow
// requests.
package timeline

import (
	"context"
	"log/slog"

	"github.com/tailprof/tailprof/internal/budget"
	"github.com/tailprof/tailprof/internal/clock"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

// Config is what a [Recorder] needs.
type Config struct {
	Always   bool // record without waiting for Want
	Budget   *budget.Bucket
	Stats    *stats.Set
	Logger   *slog.Logger
	MaxBytes int64            // cap on the recorder's and the histories' memory; default 64 MiB
	Running  func() []Subject // the requests running now
}

// Subject ties a request to its goroutines, since a trace has no labels.
type Subject struct {
	ID, Name string
	// End is the present for a partial report, and clock.Never from Config.Running.
	Start, End clock.Time
	Goroutine  uint64 // the handler's
	Attached   []Stint
}

// Stint is the time for which a goroutine was lent to a request.
type Stint struct {
	Goroutine uint64
	From, To  clock.Time // To is clock.Never while it is attached
}

// Recorder starts and stops the flight recorder, and keeps what it saw.
type Recorder struct{}

// New returns a recorder, which must be closed.
func New(cfg Config) *Recorder {
	cfg.Stats.SetSource("timeline", false, "not recording")
	return &Recorder{}
}

// Want says that a request is at risk now. It never blocks.
func (r *Recorder) Want() {}

// Recording reports whether the flight recorder runs.
func (r *Recorder) Recording() bool { return false }

// Finished remembers which goroutines worked for a request. It never blocks.
func (r *Recorder) Finished(Subject) {}

// Await blocks until all evidence up to until is decoded or never will be.
func (r *Recorder) Await(ctx context.Context, until clock.Time, hurry <-chan struct{}) {}

// Refine replaces what the timeline covers of a report made from ticks.
func (r *Recorder) Refine(Subject, *report.Report) {}

// Close stops recording.
func (r *Recorder) Close() {}
