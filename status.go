package tailprof

import (
	"math"

	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/stats"
)

// Status is what /profiles/status shows.
type Status struct {
	// Health is "degraded" while tailprof loses what it is meant to keep, and otherwise "ok".
	Health string `json:"health"`
	// Summary says so in one sentence, with the cost and what to do.
	Summary string `json:"summary"`
	// Figures are by name, such as "slow_requests". That page explains each.
	Figures map[string]float64 `json:"figures"`
	// Sources are by name, such as "timeline", "native" and "disk".
	Sources map[string]SourceStatus `json:"sources"`
}

// SourceStatus says whether a source of samples, or a place for profiles, is in use.
type SourceStatus struct {
	On  bool   `json:"on"`
	Why string `json:"why"`
}

// Status returns the profiler's status now. One that is switched off is "ok",
// and has no figures or sources.
func (p *Profiler) Status() Status {
	e := engine.Of(p)
	if e.Off() {
		return Status{Health: stats.OK, Summary: "tailprof is switched off in this process."}
	}
	snapshot := e.Stats().Snapshot()
	health := snapshot.Health()
	status := Status{Health: health.State, Summary: health.Summary, Figures: map[string]float64{}, Sources: map[string]SourceStatus{}}
	for _, f := range snapshot.Figures {
		if !math.IsNaN(f.Value) && !math.IsInf(f.Value, 0) { // a ratio with nothing to divide by
			status.Figures[f.Name] = f.Value
		}
	}
	for _, s := range snapshot.Sources {
		status.Sources[s.Name] = SourceStatus{s.On, s.Why}
	}
	return status
}
