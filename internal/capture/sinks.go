package capture

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/sink"
)

const (
	maxForSink  = 64
	sinkTimeout = 30 * time.Second
)

// sinkQueue feeds one sink from a queue and a goroutine of its own.
type sinkQueue struct {
	cancel  context.CancelFunc
	done    chan struct{}
	dropped *atomic.Int64

	mu       sync.Mutex
	queue    chan sink.Capture
	finished bool
}

func startSink(index int, s sink.Sink, l *limitedLog, set *stats.Set) *sinkQueue {
	ctx, cancel := context.WithCancel(context.Background())
	o := &sinkQueue{
		cancel: cancel, done: make(chan struct{}), queue: make(chan sink.Capture, maxForSink),
		dropped: set.Counter("dropped_sink_captures", "Reports that a sink did not take: its queue was full, or it failed or panicked."),
	}
	name := fmt.Sprintf("sink %d (%T)", index+1, s)
	set.SetSource(name, true, "no error so far")
	go func() {
		defer close(o.done)
		for c := range o.queue {
			err := safe.Call(func() error {
				ctx, cancel := context.WithTimeout(ctx, sinkTimeout)
				defer cancel()
				if err := ctx.Err(); err != nil {
					return err
				}
				return s.Save(ctx, c)
			})
			if err != nil {
				o.dropped.Add(1)
				set.SetSource(name, false, safe.Clip(fmt.Sprint(err), 300))
				l.fault("saving to "+name, err)
			} else {
				set.SetSource(name, true, "the last report was taken")
			}
		}
	}()
	return o
}

// offer gives a report to every sink that has room for it.
func (p *Pipeline) offer(c sink.Capture) {
	for _, o := range p.sinks {
		if !o.put(c) {
			o.dropped.Add(1)
		}
	}
}

func (o *sinkQueue) put(c sink.Capture) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.finished || len(o.queue) == cap(o.queue) {
		return false
	}
	o.queue <- c
	return true
}

func (o *sinkQueue) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.finished = true
	close(o.queue)
}

// wait lets the sink work off its queue until ctx ends.
func (o *sinkQueue) wait(ctx context.Context) {
	defer o.cancel()
	select {
	case <-o.done:
	case <-ctx.Done():
	}
}
