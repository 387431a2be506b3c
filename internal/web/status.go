package web

import (
	"io"
	"math"
	"slices"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/ui"
)

func (h *handler) snapshot() stats.Snapshot {
	read := h.Status
	if read == nil {
		read = h.Stats.Snapshot
	}
	snap := read()
	// A ratio with nothing to divide by was not observed, and JSON cannot hold it.
	snap.Figures = slices.DeleteFunc(slices.Clone(snap.Figures), func(f stats.Figure) bool {
		return math.IsNaN(f.Value) || math.IsInf(f.Value, 0)
	})
	return snap
}

func (h *handler) status(x *exchange) error {
	snap := h.snapshot()
	return x.answer(listing{
		page: func() ui.Page { return &ui.Status{Snapshot: snap} },
		text: func(w io.Writer) { writeStatus(w, snap) },
		json: func() any { return statusJSON(h.Service, snap) },
	})
}

func statusJSON(service string, snap stats.Snapshot) any {
	type source struct {
		On  bool   `json:"on"`
		Why string `json:"why"`
	}
	health := snap.Health()
	body := struct {
		Health  string             `json:"health"`
		Summary string             `json:"summary"`
		Service string             `json:"service"`
		Sources map[string]source  `json:"sources"`
		Figures map[string]float64 `json:"figures"`
		Help    map[string]string  `json:"help"`
	}{health.State, health.Summary, service, map[string]source{}, map[string]float64{}, map[string]string{}}
	for _, s := range snap.Sources {
		body.Sources[s.Name] = source{s.On, s.Why}
	}
	for _, f := range snap.Figures {
		body.Figures[f.Name], body.Help[f.Name] = f.Value, f.Help
	}
	return body
}
