// Package flight turns Go's flight recorder into exact evidence about slow
// requests: when each goroutine ran and waited, and who ended each wait.
//
// This package runs the recorder within a budget and keeps what it saw. Package
// generation cuts that up, history decodes it, and refine puts it into reports.
package flight

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/internal/sampler/flight/refine"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

const (
	defaultMaxBytes = 64 << 20
	// The runtime hands its trace to all readers in turn, so another's slow
	// writer can hold up ours for as long as it likes.
	longestAwait = 10 * time.Second
	longestClose = 3 * time.Second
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
type Stint = refine.Stint

// flight is the part of [trace.FlightRecorder] that is used.
type flight interface {
	Start() error
	WriteTo(io.Writer) (int64, error)
	Stop()
}

// Recorder starts and stops the flight recorder, and keeps what it saw. It is
// safe for concurrent use.
type Recorder struct {
	cfg     Config
	figures figures
	archive *archive
	owners  *owners
	holds   refine.Holds

	wantedAt  atomic.Int64 // a clock.Time
	dismissed atomic.Bool  // since the last Want
	restUntil atomic.Int64 // no start is considered before this clock.Time
	recording atomic.Bool
	ringSize  atomic.Int64

	nudge     chan struct{} // tells the controller to look again
	closing   chan struct{}
	closeOnce sync.Once
	done      chan struct{}

	mu           sync.Mutex
	pending      history.Range // recorded and not drained; empty while stopped
	progress     chan struct{} // closed when pending changes
	awaited      clock.Time    // the latest instant that anyone waits for
	hurried      clock.Time    // likewise, of those that cannot wait
	absence      string        // why the recorder last stepped back
	absentDuring history.Range // and for how long
}

// New returns a recorder, which must be closed.
func New(cfg Config) *Recorder {
	return start(cfg, func(cfg trace.FlightRecorderConfig) flight { return trace.NewFlightRecorder(cfg) })
}

func start(cfg Config, newFlight func(trace.FlightRecorderConfig) flight) *Recorder {
	cfg.MaxBytes = cmp.Or(cfg.MaxBytes, defaultMaxBytes)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	r := &Recorder{
		cfg:   cfg,
		nudge: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
		progress: make(chan struct{}),
	}
	r.figures = newFigures(cfg.Stats)
	// The ring has a quarter of the memory, and the owners and the holds a sixteenth each.
	r.archive = &archive{limit: cfg.MaxBytes / 8 * 5, budget: cfg.Budget, figures: &r.figures}
	r.owners = newOwners(int(cfg.MaxBytes/16/claimSize), r.figures.droppedOwners)
	r.wantedAt.Store(int64(-time.Hour))
	r.addGauges()
	cfg.Stats.SetSource(sourceName, true, standingBy)
	go newController(r, newFlight).run()
	return r
}

// Want says that a request is at risk now. It never blocks.
func (r *Recorder) Want() {
	now := int64(clock.Now())
	r.wantedAt.Store(now)
	r.dismissed.Store(false)
	if !r.recording.Load() && now >= r.restUntil.Load() {
		r.wake()
	}
}

// Dismiss says that no further outlier is worth lingering for, until the next Want.
func (r *Recorder) Dismiss() { r.dismissed.Store(true) }

func (r *Recorder) wake() {
	select {
	case r.nudge <- struct{}{}:
	default:
	}
}

// Recording reports whether the flight recorder runs.
func (r *Recorder) Recording() bool { return r.recording.Load() }

// Finished remembers which goroutines worked for a request, so that it can be
// named if one of them held up another. It never blocks.
func (r *Recorder) Finished(s Subject) { r.owners.post(&s) }

// Await blocks until the evidence up to until has arrived, or never will. It
// waits for the next batch, unless hurry fires.
func (r *Recorder) Await(ctx context.Context, until clock.Time, hurry <-chan struct{}) {
	until = min(until, clock.Now())
	hurried := false
	giveUp := time.After(longestAwait)
	for {
		r.mu.Lock()
		progress, waiting := r.progress, r.pending.From < until && until < r.pending.To
		if waiting {
			r.awaited = max(r.awaited, until)
			if hurried {
				r.hurried = max(r.hurried, until)
				r.wake()
			}
		}
		r.mu.Unlock()
		if !waiting {
			return
		}
		select {
		case <-progress:
		case <-hurry:
			hurry, hurried = nil, true
		case <-ctx.Done():
			return
		case <-giveUp:
			return
		}
	}
}

func (r *Recorder) setPending(pending history.Range) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = pending
	close(r.progress)
	r.progress = make(chan struct{})
}

// Refine replaces what the timeline covers of a report that was made from ticks.
// It decodes what no request needed before; the caller pays for that.
func (r *Recorder) Refine(s Subject, rep *report.Report) {
	during := history.Range{From: s.Start, To: s.Start + rep.Duration}
	refined := *rep
	err := safe.Call(func() error {
		stretches, missing := r.archive.load(during)
		r.mu.Lock()
		if r.absentDuring.Intersect(during).Duration() > 0 {
			if missing != "" {
				missing = "; also, " + missing
			}
			missing = r.absence + missing
		}
		r.mu.Unlock()
		refine.Report(
			refine.Request{Range: during, ID: s.ID, Handler: s.Goroutine, Attached: s.Attached},
			refine.Evidence{Stretches: stretches, Missing: missing, Owner: r.owners.find, Holds: &r.holds},
			&refined)
		return nil
	})
	if err != nil {
		if r.figures.faults.Add(1) == 1 {
			r.cfg.Logger.Error("tailprof: a report goes without its timeline", "error", err)
		}
		return
	}
	*rep = refined
}

// Close stops recording. What was recorded stays available to Refine.
func (r *Recorder) Close() {
	r.closeOnce.Do(func() { close(r.closing) })
	select {
	case <-r.done:
	case <-time.After(longestClose):
	}
}
