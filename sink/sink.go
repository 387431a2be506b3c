// Package sink lets a program send slow requests somewhere besides the disk.
package sink

import (
	"context"
	"errors"

	"github.com/tailprof/tailprof/report"
)

// Sink receives the report of each slow request when it has ended.
//
// Each sink has a goroutine and a bounded queue of its own, so Save is never
// called concurrently by one profiler, and a slow sink delays nothing else.
// An error or a panic is logged and counted, and the report is not offered again.
//
// Package s3's value is a store, to which a profiler gives more than this interface.
type Sink interface {
	// Save should return when ctx ends: after 30 s, or when the profiler closes.
	Save(ctx context.Context, c Capture) error
}

// Capture is one slow request. It is shared between sinks: do not change it.
type Capture struct {
	Report *report.Report
	// Pprof is the report as a gzipped pprof file, in the format of the files on disk.
	Pprof []byte
}

// Func makes a [Sink] of a function.
type Func func(ctx context.Context, c Capture) error

// Save calls f.
func (f Func) Save(ctx context.Context, c Capture) error {
	if f == nil {
		return errors.New("sink: the Func is nil")
	}
	return f(ctx, c)
}
