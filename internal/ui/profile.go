package ui

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Profile is the page of a request, of a group, of an incident, or of a profile from elsewhere.
type Profile struct {
	*document.Document
	Formats []string // to offer as downloads

	Related []report.Summary // the other profiles of a request's trace

	Group    *Group
	Incident *Incident
	Saved    []report.Summary // the group's newest slow requests, or the incident's examples
}

// Group is what is known of the requests behind a merged profile.
type Group struct {
	Key           string    `json:"key"`
	Set           string    `json:"set"`
	Requests      int64     `json:"requests"`
	Slow          int64     `json:"slow_requests"`
	NormalSamples int64     `json:"normal_samples"`
	Partial       bool      `json:"partial,omitempty"` // as in a GroupRow
	P50           Millis    `json:"p50_ms,omitempty"`
	P99           Millis    `json:"p99_ms,omitempty"`
	From          time.Time `json:"from,omitzero"`
	To            time.Time `json:"to,omitzero"`

	// What the two sides of a comparison are called.
	Name     string `json:"-"`
	BaseName string `json:"-"`
}

func (p *Profile) heading() (template, title, tab string) {
	switch {
	case p.Report != nil:
		return "request", p.Title + ", " + document.Duration(p.Report.Duration), "slow"
	case p.Incident != nil:
		return "incident", p.Title, "incidents"
	case p.Group != nil:
		return "group", p.Title, "groups"
	}
	return "file", cmp.Or(p.Title, "Profile"), "slow"
}

// Fleet returns what a group can be filtered by.
func (p *Profile) Fleet() Fleet { return fleetOf(p.Saved) }

// Downloads returns the formats that can hold this profile.
func (p *Profile) Downloads() []string {
	return slices.DeleteFunc(slices.Clone(p.Formats), func(name string) bool {
		return p.Base != nil && slices.Contains([]string{"d3", "ssdump2", "ssdump3", "perfetto"}, name)
	})
}

// AllNotes returns what a reader should know about the numbers.
func (p *Profile) AllNotes() []string {
	if p.Report == nil {
		return p.Notes
	}
	return slices.Concat(p.Notes, p.Report.Notes)
}

// Observed reports whether any of the time has a stack behind it.
func (p *Profile) Observed() bool {
	return slices.ContainsFunc(p.Profile.Samples, func(s report.Sample) bool {
		return len(s.Stack) > 0 && s.Stack[len(s.Stack)-1].Func != report.UnobservedFrame
	})
}

// The limits of [Profile.HotLines].
const (
	maxHotLines     = 5
	leastHotPercent = 3
)

// HotLine is a line of the application, and the time spent in it or in the
// libraries that it called.
type HotLine struct {
	Frame *report.Frame // nil for time that belongs to no line
	Kind  stack.Kind    // empty where the profile has no states
	State report.State
	// Value is a part of Total, or in a comparison how much the line grew.
	Value, Total int64
}

// HotLines returns the few lines that most of the time went to.
func (p *Profile) HotLines() []HotLine {
	type identity struct {
		frame report.Frame
		kind  stack.Kind
	}
	lines := map[identity]*HotLine{}
	total := p.Profile.Total()
	add := func(samples []report.Sample, sign int64) {
		for _, s := range samples {
			line := p.lineOf(s)
			id := identity{kind: line.Kind}
			if line.Frame != nil {
				id.frame = report.Frame{Func: document.FrameName(line.Frame), File: line.Frame.File, Line: line.Frame.Line}
				if p.Base != nil {
					id.frame.File, id.frame.Line = "", 0 // lines move between builds
				}
			}
			if lines[id] == nil {
				line.Total = total
				lines[id] = &line
			}
			lines[id].Value += sign * s.Value
		}
	}
	add(p.Profile.Samples, 1)
	if p.Base != nil {
		add(p.Base.Samples, -1)
	}

	var hot []HotLine
	for _, id := range slices.SortedFunc(maps.Keys(lines), func(a, b identity) int {
		return cmp.Or(cmp.Compare(lines[b].Value, lines[a].Value), cmp.Compare(a.frame.Func, b.frame.Func),
			cmp.Compare(a.frame.Line, b.frame.Line), cmp.Compare(a.kind, b.kind))
	}) {
		if line := lines[id]; line.Value > 0 && float64(line.Value) >= float64(total)*leastHotPercent/100 {
			hot = append(hot, *line)
		}
	}
	return first(hot, maxHotLines)
}

func (p *Profile) lineOf(s report.Sample) HotLine {
	line := HotLine{State: s.State}
	if s.State != "" {
		line.Kind = p.App.Classify(s.Stack, s.State)
	}
	if line.Kind != stack.Unobserved && line.Kind != stack.Stalled {
		line.Frame = p.nearest(s.Stack)
	}
	return line
}

// nearest returns the application's frame nearest to the tip, or else the tip, or nil.
func (p *Profile) nearest(frames report.Stack) *report.Frame {
	if i := p.App.Place(frames); i >= 0 {
		return frames[i]
	}
	if len(frames) == 0 {
		return nil
	}
	return frames[len(frames)-1]
}
