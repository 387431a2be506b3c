package budget

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// Measure runs work, which should not block for long, and returns the CPU time
// that it took. Wall time would count a busy machine's delays as our cost, and
// sample least just when requests are slow.
func Measure(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := threadCPU()
	work()
	return threadCPU() - start
}

// MeasureStops runs work, which may stop the world, and returns for how long it did.
// A stop waits for goroutines in assembly, so it can be far
// longer than the CPU time that we take for it.
func MeasureStops(work func()) time.Duration {
	before := stopped()
	work()
	return stopped() - before
}

// stopped returns about how long the world has been stopped, but for the collector.
func stopped() time.Duration {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	if metrics.Read(sample); sample[0].Value.Kind() != metrics.KindFloat64Histogram {
		return 0
	}
	var seconds float64
	pauses := sample[0].Value.Float64Histogram()
	for i, n := range pauses.Counts {
		if n > 0 {
			seconds += float64(n) * min(max(pauses.Buckets[i+1], 0), 3600)
		}
	}
	return time.Duration(seconds * float64(time.Second))
}
