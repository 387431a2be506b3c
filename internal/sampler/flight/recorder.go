// Package flight runs Go's flight recorder within the budget, and keeps what it
// saw: when each goroutine ran and waited, and who ended each wait.
//
// Package generation cuts the trace up and reads it. The decoder is our own, and
// reads only the generations that a slow request needs: golang.org/x/exp/trace
// takes four times as long, which empties the default budget within two outliers
// beside 10,000 goroutines. A test compares the two, event by event, and a new
// trace format has to be taught to package generation.
package flight

import (
	"cmp"
	"io"
	"log/slog"
	"runtime/trace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/stats"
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
	MaxBytes int64 // cap on the recorder's and the histories' memory; default 64 MiB
	Running  func() []*request.Request
	// Hazard returns why a recording would harm this program, if it would. It is called once.
	Hazard func() string
}

// flight is the part of [trace.FlightRecorder] that is used.
type flight interface {
	Start() error
	WriteTo(io.Writer) (int64, error)
	Stop()
}

// Recorder starts and stops the flight recorder, and keeps what it saw. It is
// safe for concurrent use. Nil is one that is switched off.
type Recorder struct {
	cfg     Config
	figures figures
	archive *archive
	inbox   chan []evidence.Owner // of finished requests

	wantedAt       atomic.Int64 // a clock.Time
	dismissed      atomic.Bool  // since the last Want
	restUntil      atomic.Int64 // no start is considered before this clock.Time
	recordingSince atomic.Int64 // a clock.Time; 0 while stopped
	ringSize       atomic.Int64

	nudge     chan struct{} // tells the controller to look again
	closing   chan struct{}
	closeOnce sync.Once
	done      chan struct{}

	mu           sync.Mutex
	pending      evidence.Range // recorded and not drained; empty while stopped
	progress     chan struct{}  // closed when pending changes
	awaited      clock.Time     // the latest instant that anyone waits for
	absence      string         // why the recorder last stepped back
	absentDuring evidence.Range // and for how long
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
		progress: make(chan struct{}), inbox: make(chan []evidence.Owner, inboxSize),
	}
	r.figures = newFigures(cfg.Stats)
	// The ring has a quarter of the memory, and an eighth is for stacks and owners.
	r.archive = &archive{limit: cfg.MaxBytes / 8 * 5, budget: cfg.Budget, figures: &r.figures}
	r.wantedAt.Store(int64(-time.Hour))
	r.addGauges()
	cfg.Stats.SetSource(sourceName, true, standingBy)
	go newController(r, newFlight).run()
	return r
}

// Want says that a request is at risk now. It never blocks.
func (r *Recorder) Want() {
	if r == nil {
		return
	}
	now := int64(clock.Now())
	r.wantedAt.Store(now)
	r.dismissed.Store(false)
	if r.RecordingSince() == 0 && now >= r.restUntil.Load() {
		r.wake()
	}
}

// Dismiss says that no further outlier is worth lingering for, until the next Want.
func (r *Recorder) Dismiss() {
	if r != nil {
		r.dismissed.Store(true)
	}
}

func (r *Recorder) wake() {
	select {
	case r.nudge <- struct{}{}:
	default:
	}
}

// RecordingSince returns when the flight recorder began to run, or 0 if it does not.
func (r *Recorder) RecordingSince() clock.Time {
	if r == nil {
		return 0
	}
	return clock.Time(r.recordingSince.Load())
}

// Await blocks until the trace up to until has arrived, or never will.
func (r *Recorder) Await(until clock.Time) {
	for giveUp := time.After(longestAwait); r != nil; {
		r.mu.Lock()
		progress, waiting := r.progress, r.pending.From < until && until < r.pending.To
		if waiting {
			r.awaited = max(r.awaited, until)
			r.wake()
		}
		r.mu.Unlock()
		if !waiting {
			return
		}
		select {
		case <-progress:
		case <-giveUp:
			return
		}
	}
}

func (r *Recorder) setPending(pending evidence.Range) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = pending
	close(r.progress)
	r.progress = make(chan struct{})
}

// Trace returns what has arrived of a stretch of time. It decodes what no request
// needed before; the caller pays for that.
func (r *Recorder) Trace(during evidence.Range) (t evidence.Trace) {
	if r == nil {
		return t
	}
	t.Recordings, t.Missing = r.archive.load(during)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.absentDuring.Intersect(during).Duration() > 0 {
		t.Missing = strings.TrimSuffix(r.absence+"; also, "+t.Missing, "; also, ")
	}
	return t
}

// Close stops recording. What was recorded stays available.
func (r *Recorder) Close() {
	if r == nil {
		return
	}
	r.closeOnce.Do(func() { close(r.closing) })
	select {
	case <-r.done:
	case <-time.After(longestClose):
	}
}
