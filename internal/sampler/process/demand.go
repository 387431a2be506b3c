package process

import (
	"runtime"
	"runtime/metrics"
)

// CPUDemand tells whether more goroutines want a CPU than there are.
type CPUDemand struct {
	samples  []metrics.Sample
	previous uint64
}

// Starved returns the share of the time for which a goroutine that wants a CPU
// has none, not counting the caller. Timers wake goroutines in bursts, with the
// caller among them, so only a demand that was there at the last call too counts.
func (d *CPUDemand) Starved() float64 {
	if d.samples == nil {
		d.samples = []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/running:goroutines"}}
	}
	metrics.Read(d.samples)
	now := max(count(d.samples[0].Value)+count(d.samples[1].Value), 1) - 1
	steady := min(now, d.previous)
	d.previous = now
	return max(0, 1-float64(runtime.GOMAXPROCS(0))/float64(steady))
}

// count allows for a later Go release to drop a metric.
func count(v metrics.Value) uint64 {
	if v.Kind() != metrics.KindUint64 {
		return 0
	}
	return v.Uint64()
}
