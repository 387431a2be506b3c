package native

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
)

// BenchmarkSample reports the CPU time that a tick is charged for one cgo call.
// Samples are 5 ms apart, since a capture takes a clock tick to arrive. So use
// -benchtime=400x, and read cpu-µs/sample.
func BenchmarkSample(b *testing.B) {
	const gap = 5 * time.Millisecond
	waits := []struct {
		name string
		wait func()
	}{
		{"busy CPU", func() {
			for start := time.Now(); time.Since(start) < gap; { //nolint:revive // spinning is the point
			}
		}},
		{"CPU woken from idle", func() { time.Sleep(gap) }},
	}
	for _, w := range waits {
		for _, c := range []struct {
			name, function string
			arg            int64
		}{{"still blocked", "outer", blocked}, {"blocked anew", "fidget", 0}, {"running", "outer", running}} {
			b.Run(w.name+"/"+c.name, func(b *testing.B) {
				lib := nativetest.Load(b, "work.c")
				s, _ := open(b)
				calls := startCalls(b, lib, func() { lib.Call(c.function, c.arg) })()
				sample := func() { s.Sample(calls, nil) }
				await(b, c.function, func() nativehook.Sample { sample(); return calls[0].Sample })
				var cpu time.Duration
				for b.Loop() {
					w.wait()
					cpu += budget.Measure(sample)
				}
				b.ReportMetric(float64(cpu.Microseconds())/float64(b.N), "cpu-µs/sample")
			})
		}
	}
}
