package e2etest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

const ms = time.Millisecond

// usual returns the default config, but with a threshold, if one is given, and
// with room for the race detector's costs.
func usual(threshold time.Duration) tailprof.Config {
	config := tailprof.Config{SLA: 2 * threshold}
	if proftest.Race {
		config.CPUBudget = 0.5
	}
	return config
}

// ample is for tests of logic, in which a busy machine must not use up the budget.
func ample(threshold time.Duration) tailprof.Config {
	return tailprof.Config{SLA: 2 * threshold, CPUBudget: 1}
}

// recording returns a rig whose recorder runs already.
func recording(t *testing.T, threshold time.Duration) *proftest.Rig {
	t.Helper()
	config := ample(threshold)
	config.Timeline = tailprof.TimelineAlways
	rig := proftest.Start(t, config)
	awaitTimeline(t, rig, true, "recording")
	return rig
}

type status struct {
	Sources map[string]struct {
		On  bool
		Why string
	}
	Figures map[string]float64
}

func statusOf(rig *proftest.Rig) (s status) {
	rig.JSON("/status?format=json", &s)
	return s
}

func awaitTimeline(t testing.TB, rig *proftest.Rig, on bool, why string) {
	t.Helper()
	proftest.Eventually(t, fmt.Sprintf("/status says %q", why), func() bool {
		source := statusOf(rig).Sources["timeline"]
		return source.On == on && strings.Contains(source.Why, why)
	})
}

// retry is proftest.Retry that gives each attempt a profiler of its own, as after a quiet time.
func retry(t *testing.T, config tailprof.Config, attempt func(*proftest.Rig) error) {
	t.Helper()
	proftest.Retry(t, func() error {
		rig := proftest.Start(t, config)
		defer rig.Close()
		return attempt(rig)
	})
}

func handle(f func()) http.HandlerFunc { return func(http.ResponseWriter, *http.Request) { f() } }

// traffic sends about perSecond small JSON requests on 16 connections, until stop is called.
func traffic(t testing.TB, rig *proftest.Rig, perSecond int) (stop func()) {
	const connections = 16
	mux := http.NewServeMux()
	mux.HandleFunc("/fast", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(2 * ms)
		_ = json.NewEncoder(w).Encode(slices.Repeat([]struct{ Name string }{{"record"}}, 40))
	})
	url := rig.Serve(mux) + "/fast"
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	done := make(chan struct{})
	var clients sync.WaitGroup
	for range connections {
		clients.Go(func() {
			pace := time.NewTicker(connections * time.Second / time.Duration(perSecond))
			defer pace.Stop()
			for {
				select {
				case <-done:
					return
				case <-pace.C:
				}
				if resp, err := client.Get(url); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			}
		})
	}
	stop = sync.OnceFunc(func() { close(done); clients.Wait(); client.CloseIdleConnections() })
	t.Cleanup(stop)
	return stop
}

// next returns the next report of a request whose name holds part.
func next(rig *proftest.Rig, part string) *report.Report {
	for {
		if rep := rig.Next(); strings.Contains(rep.Name, part) {
			return rep
		}
	}
}

// exactShare returns how much of the handler's time is from the timeline.
func exactShare(rep *report.Report) float64 {
	var exact time.Duration
	for _, iv := range rep.Lanes[0].Intervals {
		if iv.Source == report.Exact || iv.Source == report.Sampled {
			exact += iv.Duration()
		}
	}
	return float64(exact) / float64(rep.Duration)
}

func wrong(rep *report.Report, format string, args ...any) error {
	return fmt.Errorf("%s\nverdict: %s\n%.0f%% exact; notes: %q", fmt.Sprintf(format, args...), rep.Verdict, 100*exactShare(rep), rep.Notes)
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}
