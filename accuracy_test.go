package tailprof_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

const quarter = 250 * time.Millisecond

//go:noinline
func phaseSleep() { time.Sleep(quarter) }

//go:noinline
func phaseCompute() { proftest.Spin(quarter) }

//go:noinline
func phaseLock() {
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(quarter, mu.Unlock)
	mu.Lock()
}

//go:noinline
func phaseNetwork(t testing.TB, url string) { proftest.Get(t, url) }

// fourPhases runs a request that times itself, and returns how far its profile
// overlaps that truth.
func fourPhases(t testing.TB, config tailprof.Config) (float64, error) {
	downstream := proftest.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(quarter) }))
	rig := proftest.Start(t, config)
	defer rig.Close()
	measured := make(chan map[string]time.Duration, 1)
	proftest.Get(t, rig.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		truth := map[string]time.Duration{}
		timed := func(name string, phase func()) {
			start := time.Now()
			phase()
			truth[name] = time.Since(start)
		}
		timed("phaseSleep", phaseSleep)
		timed("phaseCompute", phaseCompute)
		timed("phaseLock", phaseLock)
		timed("phaseNetwork", func() { phaseNetwork(t, downstream) })
		measured <- truth
	})))
	rep := rig.Next()
	profile := rep.Profile(report.HandlerView)
	var overlap, total time.Duration
	for name, took := range <-measured {
		overlap, total = overlap+min(took, proftest.Under(profile, name)), total+took
	}
	// A machine that starves the process causes stalls, which belong to no phase.
	return float64(overlap) / float64(total-rep.Process.Stalled), proftest.Near("the handler view", time.Duration(profile.Total()), total, 0.02)
}

// Retried, since its subject is real time: how exact a profile of one second is.
func TestFourPhasesOverlapTheTruth(t *testing.T) {
	for _, c := range []struct {
		idle int
		want float64
	}{{0, 0.90}, {10000, 0.85}} {
		for name, mode := range map[string]tailprof.TimelineMode{"default": tailprof.TimelineAuto, "ticks": tailprof.TimelineOff} {
			t.Run(fmt.Sprintf("%s beside %d", name, c.idle), func(t *testing.T) {
				if c.idle > 0 && (proftest.Race || !label.Fast()) {
					t.Skip("a snapshot of so many goroutines takes the whole budget in this build")
				}
				proftest.Idle(t, c.idle)
				proftest.Retry(t, func() error {
					overlap, err := fourPhases(t, tailprof.Config{Timeline: mode})
					if overlap < c.want {
						err = errors.Join(err, fmt.Errorf("overlap %.3f, want %.2f", overlap, c.want))
					}
					return err
				})
			})
		}
	}
}

// BenchmarkTickAccuracy reports the mean and the worst overlap from ticks alone.
func BenchmarkTickAccuracy(b *testing.B) {
	for _, idle := range []int{0, 1000, 10000} {
		b.Run(fmt.Sprint(idle), func(b *testing.B) {
			proftest.Idle(b, idle)
			sum, worst := 0.0, 1.0
			for b.Loop() {
				overlap, err := fourPhases(b, tailprof.Config{Timeline: tailprof.TimelineOff})
				if err != nil {
					b.Error(err)
				}
				sum, worst = sum+overlap, min(worst, overlap)
			}
			b.ReportMetric(100*sum/float64(b.N), "%mean")
			b.ReportMetric(100*worst, "%worst")
		})
	}
}
