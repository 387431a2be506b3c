package capture

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

// In each window the log gets a few lines for each cause, and then one that
// counts the rest.
const (
	logWindow     = 10 * time.Second
	linesPerCause = 3
	maxCauses     = 10
	otherCauses   = "other causes"
)

// journal writes the profiler's log lines at a limited rate.
type journal struct {
	logger *slog.Logger
	folded *atomic.Int64

	mu      sync.Mutex
	opened  clock.Time
	causes  map[string]int
	faults  map[string]int
	delayed []line
}

type line struct {
	level   slog.Level
	message string
	args    []any
}

func newJournal(logger *slog.Logger, set *stats.Set) *journal {
	return &journal{
		logger: logger, causes: map[string]int{}, faults: map[string]int{},
		folded: set.Counter("dropped_log_lines", "Log lines that were folded into a count."),
	}
}

// slow logs a report that was saved.
func (j *journal) slow(rep *report.Report, link string) {
	j.mu.Lock()
	j.open()
	cause := rep.Cause
	if _, known := j.causes[cause]; !known && len(j.causes) >= maxCauses {
		cause = otherCauses
	}
	j.causes[cause]++
	folded := j.causes[cause] > linesPerCause
	j.mu.Unlock()
	if folded {
		j.folded.Add(1)
		return
	}
	message := "tailprof: slow request"
	if rep.State == report.InProgress {
		message = "tailprof: slow request, still running"
	}
	j.write(line{slog.LevelWarn, message, []any{
		"name", rep.Name, "duration", rep.Duration.Round(time.Millisecond), "verdict", rep.Verdict,
		"trace_id", rep.TraceID, "id", rep.ID, "url", link,
	}})
}

// fault logs the first error of each kind in a window.
func (j *journal) fault(doing string, err error) {
	j.later(doing, err)
	j.flush(0)
}

// later is fault for the request path: the next flush writes the line.
func (j *journal) later(doing string, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.open()
	if j.faults[doing]++; j.faults[doing] > 1 {
		j.folded.Add(1)
		return
	}
	j.delayed = append(j.delayed, line{slog.LevelError, "tailprof: failed " + doing, []any{"error", err}})
}

func (j *journal) open() {
	if len(j.causes)+len(j.faults) == 0 {
		j.opened = clock.Now()
	}
}

// flush writes the delayed lines, and closes the window if it is over by now.
func (j *journal) flush(now clock.Time) {
	j.mu.Lock()
	lines := j.delayed
	j.delayed = nil
	if now-j.opened >= logWindow {
		for cause, n := range j.causes {
			if n > linesPerCause {
				lines = append(lines, line{slog.LevelWarn, "tailprof: more slow requests with the same cause", []any{"count", n - linesPerCause, "cause", cause}})
			}
		}
		for doing, n := range j.faults {
			if n > 1 {
				lines = append(lines, line{slog.LevelError, "tailprof: failed again " + doing, []any{"count", n - 1}})
			}
		}
		clear(j.causes)
		clear(j.faults)
	}
	j.mu.Unlock()
	for _, l := range lines {
		j.write(l)
	}
}

func (j *journal) write(l line) { j.logger.Log(context.Background(), l.level, l.message, l.args...) }
