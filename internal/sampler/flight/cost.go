package flight

import (
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// Most of what recording costs falls on the host's goroutines, where it cannot be
// measured. These estimates come from the benchmarks of this package.
const (
	eventByteCost  = 30 * time.Nanosecond // writing a byte of events
	decodeByteCost = 25 * time.Nanosecond
	// A switch between goroutines writes three events. Until a drain shows the
	// true volume, switches stand for all events.
	bytesPerSwitch = 16

	// Ending a generation visits every goroutine, and names every stack.
	advanceBaseCost      = 2 * time.Millisecond
	advanceGoroutineCost = 1200 * time.Nanosecond
	advancePeriod        = time.Second // the runtime's own

	pollCost = 30 * time.Microsecond
)

// advanceMeter knows what it costs to end a generation, from the last few.
type advanceMeter struct {
	factor float64 // of measured to expected cost; 0 until measured
}

func expectedAdvance() time.Duration {
	return advanceBaseCost + time.Duration(runtime.NumGoroutine())*advanceGoroutineCost
}

func (m *advanceMeter) cost() time.Duration {
	if m.factor == 0 {
		return expectedAdvance()
	}
	return time.Duration(m.factor * float64(expectedAdvance()))
}

func (m *advanceMeter) observe(cpu time.Duration) {
	factor := float64(cpu) / float64(expectedAdvance())
	if m.factor != 0 {
		factor = (factor + m.factor) / 2
	}
	m.factor = factor
}

// activity is what the runtime counts whether or not it is tracing.
type activity struct {
	at       clock.Time
	switches uint64 // to a goroutine, or to C
}

type activityReader struct{ samples []metrics.Sample }

func newActivityReader() activityReader {
	return activityReader{[]metrics.Sample{
		{Name: "/sched/latencies:seconds"},
		{Name: "/cgo/go-to-c-calls:calls"},
	}}
}

func (r activityReader) read() activity {
	const tracked = 8 // the runtime times one in so many switches
	metrics.Read(r.samples)
	return activity{
		at:       clock.Now(),
		switches: tracked*countOf(r.samples[0].Value) + countOf(r.samples[1].Value),
	}
}

func countOf(v metrics.Value) (n uint64) {
	switch v.Kind() {
	case metrics.KindUint64:
		n = v.Uint64()
	case metrics.KindFloat64Histogram:
		for _, count := range v.Float64Histogram().Counts {
			n += count
		}
	default: // a later Go may drop a metric; drains still show the volume
	}
	return n
}
