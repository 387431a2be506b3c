// Package stats holds the figures that /status and the metrics show.
package stats

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Set is one profiler's figures. Its zero value is ready, and safe for
// concurrent use. Names are snake_case; a drop counter's begins with "dropped_".
type Set struct {
	mu       sync.Mutex
	figures  map[string]figure
	counters map[string]*atomic.Int64
	sources  map[string]Source
	grown    map[string]growth
}

type figure struct {
	Figure
	read func() float64
}

// Figure is one number at one moment.
type Figure struct {
	Name, Help string
	Value      float64
	Counter    bool // it only grows
	// GrewLately is set for a counter of losses that grew in the last minute.
	GrewLately bool
}

// Source says whether a source of observations, or a destination of reports, works.
type Source struct {
	Name string
	On   bool
	Why  string
}

// Snapshot is a Set at one moment, sorted by name.
type Snapshot struct {
	Figures []Figure
	Sources []Source
}

// Counter returns the counter of that name, made on first use.
func (s *Set) Counter(name, help string) *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c, ok := s.counters[name]; ok {
		return c
	}
	c := new(atomic.Int64)
	put(&s.counters, name, c)
	put(&s.figures, name, figure{Figure{Name: name, Help: help, Counter: true}, func() float64 { return float64(c.Load()) }})
	return c
}

// Total adds a figure that only grows and that read computes.
func (s *Set) Total(name, help string, read func() float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	put(&s.figures, name, figure{Figure{Name: name, Help: help, Counter: true}, read})
}

// Gauge adds a figure that goes up and down and that read computes.
func (s *Set) Gauge(name, help string, read func() float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	put(&s.figures, name, figure{Figure{Name: name, Help: help}, read})
}

// SetSource records the state of a source, and the reason for it.
func (s *Set) SetSource(name string, on bool, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	put(&s.sources, name, Source{name, on, why})
}

// Snapshot reads every figure.
func (s *Set) Snapshot() Snapshot {
	s.NoticeLosses()
	s.mu.Lock()
	grown := maps.Clone(s.grown)
	figures := slices.Collect(maps.Values(s.figures))
	snap := Snapshot{Sources: slices.Collect(maps.Values(s.sources))}
	s.mu.Unlock()

	// Outside the lock, since a reader may take locks of its own.
	for _, f := range figures {
		f.Value, f.GrewLately = f.read(), time.Since(grown[f.Name].at) < recovery
		snap.Figures = append(snap.Figures, f.Figure)
	}
	slices.SortFunc(snap.Figures, func(a, b Figure) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(snap.Sources, func(a, b Source) int { return cmp.Compare(a.Name, b.Name) })
	return snap
}

func put[V any](m *map[string]V, name string, v V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[name] = v
}
