package safe

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"sync"
	"sync/atomic"
)

// maxQueuedRecords bounds what waits for a logger that is slow or stuck.
const maxQueuedRecords = 256

// Log stands between tailprof and the host's logger, which may block or panic.
// Records wait in a queue, and one goroutine writes them in order. It runs only
// while there are any.
type Log struct {
	to      *slog.Logger
	dropped atomic.Int64

	mu      sync.Mutex
	queue   []queued
	drained chan struct{} // nil unless the goroutine runs
}

type queued struct {
	handler func() slog.Handler
	record  slog.Record
}

// NewLog returns a Log that writes to l, or if l is nil to whatever slog.Default
// is at the time.
func NewLog(l *slog.Logger) *Log { return &Log{to: l} }

// Logger returns a logger that never blocks its caller.
func (l *Log) Logger() *slog.Logger {
	return slog.New(queueing{l, func() slog.Handler {
		if l.to == nil {
			return slog.Default().Handler()
		}
		return l.to.Handler()
	}})
}

// Dropped returns the number of records that found the queue full.
func (l *Log) Dropped() float64 { return float64(l.dropped.Load()) }

// Wait reports whether every record was written before ctx was done.
func (l *Log) Wait(ctx context.Context) bool {
	l.mu.Lock()
	drained := l.drained
	l.mu.Unlock()
	if drained == nil {
		return true
	}
	select {
	case <-drained:
		return true
	case <-ctx.Done():
		return false
	}
}

// Flush is Wait, and then drops the records that are left, so that the goroutine
// ends as soon as the host's logger lets it.
func (l *Log) Flush(ctx context.Context) {
	if !l.Wait(ctx) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dropped.Add(int64(len(l.queue)))
		l.queue = nil
	}
}

func (l *Log) add(q queued) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) >= maxQueuedRecords {
		l.dropped.Add(1)
		return
	}
	l.queue = append(l.queue, q)
	if l.drained == nil {
		l.drained = make(chan struct{})
		go l.drain()
	}
}

func (l *Log) drain() {
	ctx := context.Background()
	// A request may have started this goroutine, which is no part of it.
	pprof.SetGoroutineLabels(ctx)
	for q, ok := l.next(); ok; q, ok = l.next() {
		_ = Call(func() error {
			if h := q.handler(); h.Enabled(ctx, q.record.Level) {
				return h.Handle(ctx, q.record)
			}
			return nil
		})
	}
}

func (l *Log) next() (q queued, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		close(l.drained)
		l.queue, l.drained = nil, nil
		return q, false
	}
	q, l.queue = l.queue[0], l.queue[1:]
	return q, true
}

// queueing runs none of the host's code on its caller's goroutine, not even Enabled.
type queueing struct {
	log     *Log
	handler func() slog.Handler
}

func (queueing) Enabled(context.Context, slog.Level) bool { return true }

func (h queueing) Handle(_ context.Context, r slog.Record) error {
	h.log.add(queued{h.handler, r.Clone()})
	return nil
}

func (h queueing) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queueing{h.log, func() slog.Handler { return h.handler().WithAttrs(attrs) }}
}

func (h queueing) WithGroup(name string) slog.Handler {
	return queueing{h.log, func() slog.Handler { return h.handler().WithGroup(name) }}
}
