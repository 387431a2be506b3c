package e2etest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func phaseSleep(d time.Duration)   { time.Sleep(d) }
func phaseCompute(d time.Duration) { proftest.Spin(d) }

func phaseLock(d time.Duration) {
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(d, mu.Unlock)
	mu.Lock()
	defer mu.Unlock()
}

func phaseNetwork(t testing.TB, url string) { proftest.Get(t, url) }

// fourPhases returns a func that sends a request of 1 s, which times itself, and
// returns its report and how far that overlaps the truth.
func fourPhases(t testing.TB, rig *proftest.Rig) func() (*report.Report, float64) {
	const quarter = 250 * ms
	downstream := proftest.Serve(t, handle(func() { time.Sleep(quarter) }))
	measured := make(chan map[string]time.Duration, 1)
	mux := http.NewServeMux()
	mux.Handle("/phases", handle(func() {
		measured <- map[string]time.Duration{
			"phaseSleep":   timed(func() { phaseSleep(quarter) }),
			"phaseCompute": timed(func() { phaseCompute(quarter) }),
			"phaseLock":    timed(func() { phaseLock(quarter) }),
			"phaseNetwork": timed(func() { phaseNetwork(t, downstream) }),
		}
	}))
	url := rig.Serve(mux) + "/phases"
	return func() (*report.Report, float64) {
		proftest.Get(t, url)
		rep := next(rig, "/phases")
		var overlap time.Duration
		for name, took := range <-measured {
			overlap += min(took, proftest.Under(rep.Profile(report.HandlerView), name))
		}
		// A machine that starves the process causes stalls, which belong to no phase.
		return rep, float64(overlap) / float64(rep.Duration-rep.Process.Stalled)
	}
}

// Retried, since its subject is real time: how exact a profile of one second is.
func TestFourPhasesOverlapTheTruthInALargeBusyProcess(t *testing.T) {
	if proftest.Race || !label.Fast() {
		proftest.Idle(t, 1000) // a tick of more takes the whole budget in this build
	} else {
		proftest.Idle(t, 10000)
	}
	retry(t, usual(0), func(rig *proftest.Rig) (err error) {
		defer traffic(t, rig, 300)()
		send := fourPhases(t, rig)
		if rep, overlap := send(); overlap < 0.90 || exactShare(rep) < 0.5 {
			err = wrong(rep, "the first outlier overlaps by %.3f", overlap)
		}
		if rep, overlap := send(); overlap < 0.95 {
			err = errors.Join(err, wrong(rep, "the second overlaps by %.3f", overlap))
		}
		return err
	})
}

// BenchmarkAccuracy reports how well six outliers in a row overlap the truth, and
// the share of them that is exact.
func BenchmarkAccuracy(b *testing.B) {
	const outliers = 6
	for _, idle := range []int{0, 10_000, 100_000} {
		b.Run(fmt.Sprint(idle), func(b *testing.B) {
			proftest.Idle(b, idle)
			sum, exact, worst := 0.0, 0.0, 1.0
			for b.Loop() {
				rig := proftest.Start(b, tailprof.Config{CPUBudget: 0.02})
				stop, send := traffic(b, rig, 1000), fourPhases(b, rig)
				for range outliers {
					rep, overlap := send()
					sum, exact, worst = sum+overlap, exact+exactShare(rep), min(worst, overlap)
					if overlap < 0.95 {
						b.Log(wrong(rep, "an outlier overlaps by %.3f", overlap))
					}
				}
				stop()
				rig.Close()
			}
			b.ReportMetric(100*sum/float64(outliers*b.N), "%mean")
			b.ReportMetric(100*worst, "%worst")
			b.ReportMetric(100*exact/float64(outliers*b.N), "%exact")
		})
	}
}

// Retried, since its subject is real time: how exactly bursts of 3 ms are timed.
func TestComputingBetweenSleepsIsNotBlamedOnThem(t *testing.T) {
	proftest.Idle(t, 3000) // so that ticks are few
	retry(t, usual(200*ms), func(rig *proftest.Rig) error {
		var computed time.Duration
		rep := rig.Profile(func(context.Context) {
			for range 150 {
				computed += timed(func() { phaseCompute(3 * ms) })
				phaseSleep(ms)
			}
		})
		got := proftest.Under(rep.Profile(report.HandlerView), "phaseCompute")
		// A stall belongs to no frame, but the request's own clock runs on.
		if got > computed*11/10 || got < computed*9/10-rep.Process.Stalled || exactShare(rep) < 0.5 {
			return wrong(rep, "%v computing, by its own clock %v", got, computed)
		}
		return nil
	})
}

func TestVerdictTellsOneLongWaitFromManyShortOnes(t *testing.T) {
	rig := recording(t, 100*ms)
	if rep := rig.Profile(func(context.Context) { phaseSleep(360 * ms) }); !strings.Contains(rep.Verdict, "in one wait") {
		t.Error(wrong(rep, "want one wait"))
	}

	const naps, nap = 30, 12 * ms
	rep := rig.Profile(func(context.Context) {
		for range naps {
			phaseSleep(nap)
		}
	})
	var about float64
	_, length, _ := strings.Cut(rep.Verdict, "waits of about ")
	if _, err := fmt.Sscanf(length, "%g ms", &about); err != nil || about < 10 || about > float64(rep.Duration/naps/ms+1) {
		t.Error(wrong(rep, "want waits of %v to %v", nap, rep.Duration/naps))
	}
}

func fastChild() { time.Sleep(100 * ms) }
func slowChild() { time.Sleep(900 * ms) }

// Retried, since its subject is real time: how exact it is when the recorder starts late.
func TestCriticalViewGivesTheWaitToTheSlowChild(t *testing.T) {
	retry(t, usual(0), func(rig *proftest.Rig) error {
		proftest.Get(t, rig.Serve(handle(func() {
			var wg sync.WaitGroup
			for range 9 {
				wg.Go(fastChild)
			}
			wg.Go(slowChild)
			wg.Wait()
		})))
		rep := rig.Next()
		critical, all := rep.Profile(report.CriticalView), rep.Profile(report.AllView)
		share := float64(proftest.Under(critical, "slowChild")) / float64(proftest.Under(critical, "WaitGroup).Wait"))
		t.Logf("the slow child has %.3f of the wait", share)
		if share < 0.85 || exactShare(rep) < 0.5 {
			return wrong(rep, "the slow child has %.2f of the wait", share)
		}
		// Ticks and the timeline both saw the children.
		return errors.Join(
			proftest.Near("the slow child in all", proftest.Under(all, "slowChild"), 900*ms, 0.05),
			proftest.Near("the fast children in all", proftest.Under(all, "fastChild"), 900*ms, 0.25))
	})
}
