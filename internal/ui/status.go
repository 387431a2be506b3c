package ui

import (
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

// Drops returns the counters of what was lost, those above zero first.
func (s *Status) Drops() []Figure {
	var some, none []Figure
	for _, f := range s.Figures {
		switch {
		case !isDrop(f):
		case f.Value > 0:
			some = append(some, Figure{f.Name, figureValue(f), f.Help, true})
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
			others = append(others, Figure{f.Name, figureValue(f), f.Help, false})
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
