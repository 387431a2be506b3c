package capture

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store/incident"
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

// limitedLog writes the profiler's log lines at a limited rate. Its logger never blocks.
type limitedLog struct {
	logger  *slog.Logger
	folded  *atomic.Int64
	baseURL string

	mu     sync.Mutex
	opened clock.Time
	causes map[string]int
	faults map[string]int

	incidents incident.Tracker
	ongoing   int
}

type line struct {
	level   slog.Level
	message string
	args    []any
}

func newLimitedLog(logger *slog.Logger, set *stats.Set, baseURL string) *limitedLog {
	return &limitedLog{
		logger: logger, baseURL: baseURL, causes: map[string]int{}, faults: map[string]int{},
		folded: set.Counter("dropped_log_lines", "Log lines that were folded into a count."),
	}
}

// slow logs a report that was saved.
func (l *limitedLog) slow(rep *report.Report) {
	l.mu.Lock()
	l.open()
	cause := rep.Cause
	if _, known := l.causes[cause]; !known && len(l.causes) >= maxCauses {
		cause = otherCauses
	}
	l.causes[cause]++
	folded := l.causes[cause] > linesPerCause
	l.mu.Unlock()
	if folded {
		l.folded.Add(1)
		return
	}
	message := "tailprof: slow request"
	if rep.State == report.InProgress {
		message = "tailprof: slow request, still running"
	}
	l.write(line{slog.LevelWarn, message, []any{
		"name", rep.Name, "duration", rep.Duration.Round(time.Millisecond), "verdict", rep.Verdict,
		"trace_id", rep.TraceID, "id", rep.ID, "url", l.baseURL + "/requests/" + rep.ID,
	}})
}

// fault logs the first error of each kind in a window.
func (l *limitedLog) fault(doing string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open()
	if l.faults[doing]++; l.faults[doing] > 1 {
		l.folded.Add(1)
		return
	}
	l.write(line{slog.LevelError, "tailprof: failed " + doing, []any{"error", err}})
}

func (l *limitedLog) open() {
	if len(l.causes)+len(l.faults) == 0 {
		l.opened = clock.Now()
	}
}

// flush writes the lines about incidents, and closes the window if it is over by now.
func (l *limitedLog) flush(now clock.Time) {
	l.mu.Lock()
	lines := l.incidentLines()
	if now-l.opened >= logWindow {
		for cause, n := range l.causes {
			if n > linesPerCause && l.ongoing > 0 && now != clock.Never {
				continue // the incident's lines speak for them
			}
			if delete(l.causes, cause); n > linesPerCause {
				lines = append(lines, line{slog.LevelWarn, "tailprof: more slow requests with the same cause", []any{"count", n - linesPerCause, "cause", cause}})
			}
		}
		for doing, n := range l.faults {
			if n > 1 {
				lines = append(lines, line{slog.LevelError, "tailprof: failed again " + doing, []any{"count", n - 1}})
			}
		}
		l.opened = now
		clear(l.faults)
	}
	l.mu.Unlock()
	for _, line := range lines {
		l.write(line)
	}
}

func (l *limitedLog) write(out line) {
	l.logger.Log(context.Background(), out.level, out.message, out.args...)
}
