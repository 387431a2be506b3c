package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/stats"
)

// Status is the page about tailprof itself.
type Status struct{ stats.Snapshot }

func (*Status) heading() (template, title, tab string) { return "status", "Status", "status" }

// Figure is a figure in words.
type Figure struct {
	Name, Value, Help string
	Alarming          bool
}

// Headlines returns the few figures that say whether tailprof is well, as far as they are known.
func (s *Status) Headlines() []Figure {
	value := map[string]float64{}
	for _, f := range s.Figures {
		value[f.Name] = f.Value
	}
	count := func(v float64) string { return humanize.Comma(int64(v)) }
	var headlines []Figure
	if slow, ok := value["slow_requests"]; ok {
		headlines = append(headlines, Figure{Name: "Slow requests", Value: count(slow), Help: count(value["captured"]) + " saved"})
	}
	if rate := value["tick_rate_hz"]; rate > 0 {
		headlines = append(headlines, Figure{Name: "Sampling", Value: fmt.Sprintf("%.3g Hz", rate), Help: "while a request nears its threshold"})
	}
	if uptime := value["uptime_seconds"]; uptime > 0 {
		headlines = append(headlines, Figure{
			Name: "CPU spent", Value: fmt.Sprintf("%.2f%%", 100*value["cpu_seconds"]/uptime),
			Help: fmt.Sprintf("of one CPU, on average; the budget is %.3g%%", 100*value["cpu_budget_cpus"]),
		})
	}
	if limit := value["disk_limit_bytes"]; limit > 0 {
		headlines = append(headlines, Figure{Name: "Disk", Value: humanize.IBytes(uint64(value["disk_bytes"])), Help: "of " + humanize.IBytes(uint64(limit))})
	}
	return headlines
}

// Faulty reports whether a source or a counter is why tailprof is degraded.
func (s *Status) Faulty(name string) bool { return slices.Contains(s.Health().Faulty, name) }

// Drops returns the counters of what was let go, those above zero first.
func (s *Status) Drops() []Figure {
	var some, none []Figure
	for _, f := range s.Figures {
		switch {
		case !isDrop(f):
		case f.Value > 0:
			some = append(some, Figure{f.Name, figureValue(f), f.Help, s.Faulty(f.Name)})
		default:
			none = append(none, Figure{f.Name, figureValue(f), f.Help, false})
		}
	}
	return append(some, none...)
}

// Others returns the figures that are not drops.
func (s *Status) Others() []Figure {
	var others []Figure
	for _, f := range s.Figures {
		if !isDrop(f) {
			others = append(others, Figure{f.Name, figureValue(f), f.Help, s.Faulty(f.Name)})
		}
	}
	return others
}

func isDrop(f stats.Figure) bool { return strings.HasPrefix(f.Name, "dropped_") }

func figureValue(f stats.Figure) string {
	switch {
	case strings.HasSuffix(f.Name, "_bytes") && f.Value >= 0:
		return humanize.IBytes(uint64(f.Value))
	case strings.HasSuffix(f.Name, "_seconds"):
		return document.Duration(time.Duration(f.Value * float64(time.Second)))
	}
	return humanize.CommafWithDigits(f.Value, 4)
}
