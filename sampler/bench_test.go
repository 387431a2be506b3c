package sampler_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/sampler"
)

// BenchmarkRateAchieved reports the snapshots a second that the default
// config takes beside idle goroutines 15 frames deep.
func BenchmarkRateAchieved(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(n, "_goroutines"), func(b *testing.B) {
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			var arrived sync.WaitGroup
			arrived.Add(n)
			for range n {
				go descend(ctx, 11, arrived.Done)
			}
			arrived.Wait()
			g, err := sampler.Start(sampler.Config{})
			if err != nil {
				b.Fatal(err)
			}
			defer g.Stop()
			time.Sleep(3 * time.Second) // until the budget's reserve is spent
			before := g.Unresolved().Ticks
			for b.Loop() {
				time.Sleep(100 * time.Millisecond)
			}
			b.ReportMetric(float64(g.Unresolved().Ticks-before)/b.Elapsed().Seconds(), "snapshots/s")
		})
	}
}
