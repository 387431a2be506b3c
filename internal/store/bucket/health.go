package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stats"
)

const (
	sourceName = "s3"
	logGap     = time.Minute      // between lines about the same trouble
	timeoutGap = 10 * time.Second // for which reads fail at once after a timeout
)

// health tells the log and /status how the bucket is doing.
type health struct {
	url    string
	set    *stats.Set
	logger *slog.Logger

	mu             sync.Mutex
	uploads, reads condition
}

// condition is the state of one kind of call.
type condition struct {
	name     string
	failures *atomic.Int64
	err      error // of the last call
	at       time.Time

	loggedAdvice string
	loggedAt     time.Time
	owesRecovery bool // the log's last word was a failure
}

func newHealth(url string, set *stats.Set, logger *slog.Logger) *health {
	h := &health{
		url: url, set: set, logger: logger,
		uploads: condition{name: "upload to", failures: set.Counter("upload_failures", "Attempts to upload to the bucket that failed.")},
		reads:   condition{name: "list", failures: set.Counter("bucket_list_failures", "Attempts to list the bucket that failed.")},
	}
	set.SetSource(sourceName, true, url)
	return h
}

func (h *health) uploaded(err error) { h.note(&h.uploads, err) }
func (h *health) listed(err error)   { h.note(&h.reads, err) }

func (h *health) note(c *condition, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	h.mu.Lock()
	c.err, c.at = err, time.Now()
	isNews := c.isNews()
	h.publish()
	h.mu.Unlock()

	if err != nil {
		c.failures.Add(1)
	}
	if isNews && err != nil {
		h.log(slog.LevelWarn, "tailprof: cannot "+c.name+" the bucket", "error", err)
	} else if isNews {
		h.log(slog.LevelInfo, "tailprof: can "+c.name+" the bucket again")
	}
}

// publish tells of both kinds of call, since a server may give the cause for only one.
func (h *health) publish() {
	var troubles []string
	for _, c := range []*condition{&h.reads, &h.uploads} {
		if c.err != nil {
			troubles = append(troubles, fmt.Sprintf("cannot %s %s: %v", c.name, h.url, c.err))
		}
	}
	h.set.SetSource(sourceName, len(troubles) == 0, cmp.Or(strings.Join(troubles, "; "), h.url))
}

// isNews reports whether the last call's result deserves a line in the log.
func (c *condition) isNews() bool {
	if c.err == nil {
		recovered := c.owesRecovery
		c.owesRecovery = false
		return recovered
	}
	advice := c.err.Error()
	if f, ok := errors.AsType[*failure](c.err); ok {
		advice = f.advice
	}
	if advice == c.loggedAdvice && time.Since(c.loggedAt) < logGap {
		return false
	}
	c.loggedAdvice, c.loggedAt, c.owesRecovery = advice, time.Now(), true
	return true
}

func (h *health) log(level slog.Level, message string, args ...any) {
	_ = safe.Call(func() error { // the logger is the host's, and there is nowhere else to tell of its panic
		h.logger.Log(context.Background(), level, message, append([]any{"bucket", h.url}, args...)...)
		return nil
	})
}

func (h *health) listingFails() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.reads.err != nil
}

// recentTimeout spares each page of /profiles the wait for a server that does not answer.
func (h *health) recentTimeout() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f, ok := errors.AsType[*failure](h.reads.err); ok && f.timedOut && time.Since(h.reads.at) < timeoutGap {
		return f
	}
	return nil
}
