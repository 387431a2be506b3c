package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
)

// SilentStreams counts the gRPC streams that were left out as having nothing to say.
func (e *Engine) SilentStreams() *atomic.Int64 {
	return e.stats.Counter("silent_streams", "gRPC streams left out because they only waited on channels before their first message.")
}

// UnsampledStreams counts those that were left out for want of a sample.
func (e *Engine) UnsampledStreams() *atomic.Int64 {
	return e.stats.Counter("dropped_unsampled_streams", "gRPC streams left out because no sample told a slow start from a wait for events.")
}

// PublishHostFigures adds the figures of the parts that face the host.
func (e *Engine) PublishHostFigures() {
	e.SilentStreams()
	e.UnsampledStreams()
	e.stats.Total("dropped_log_lines", "Lines of tailprof's own that Config.Logger was too slow to take.", e.settings.Log.Dropped)
}

// CloseAndFlush is Close, and gives the logger a little of the same time to catch up.
func (e *Engine) CloseAndFlush() error {
	if e.Off() {
		return nil
	}
	start := time.Now()
	err := e.Close()
	ctx, cancel := context.WithTimeout(context.Background(), min(time.Second, closeTimeout-time.Since(start)))
	defer cancel()
	e.settings.Log.Flush(ctx)
	return err
}

// Ask runs a function that the host gave as an option. A panic in it counts as no,
// since it would be out of reach of the host's own recovery.
func (e *Engine) Ask(option string, question func() bool) (yes bool) {
	if err := safe.Call(func() error { yes = question(); return nil }); err != nil {
		e.pipeline.Fault("in the function given to "+option, err)
	}
	return yes
}
