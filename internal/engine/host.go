package engine

import (
	"sync/atomic"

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

// Ask runs a function that the host gave as an option. A panic in it counts as no,
// since it would be out of reach of the host's own recovery.
func (e *Engine) Ask(option string, question func() bool) (yes bool) {
	if err := safe.Call(func() error { yes = question(); return nil }); err != nil {
		e.pipeline.Fault("in the function given to "+option, err)
	}
	return yes
}
