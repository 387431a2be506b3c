package ui

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// Incident is what is shown of an incident, in pages and as JSON.
type Incident struct {
	ID      string    `json:"id"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Ongoing bool      `json:"ongoing"`
	Service string    `json:"service,omitempty"`

	Cause           string `json:"cause"`
	Culprit         string `json:"culprit,omitempty"`
	CulpritProbable bool   `json:"culprit_probable,omitempty"`
	CulpritID       string `json:"culprit_id,omitempty"`

	Requests int `json:"requests"`
	Victims  int `json:"victims"` // without the culprit's own
	Saved    int `json:"saved"`
	Running  int `json:"running"`

	Groups    []Share `json:"groups"`
	Routes    []Share `json:"routes"`
	Instances []Share `json:"instances"`

	// Plot is how many requests began in each Step since From.
	Plot []int         `json:"-"`
	Step time.Duration `json:"-"`
}

// Share is the part of an incident's requests with one group, route or instance.
type Share struct {
	Key      string `json:"key"`
	Requests int    `json:"requests"`
}

// Sentence says when, how many, what they waited for, and who is to blame.
func (in *Incident) Sentence(now time.Time) string {
	text := in.When(now) + ": " + in.What() + "."
	if in.Culprit != "" {
		text += " " + in.Blames() + " " + document.Culprit(in.AsSummary()) + "."
	}
	return text
}

// When returns "Since 03:07:00 UTC, still going".
func (in *Incident) When(now time.Time) string {
	if in.Ongoing {
		return "Since " + clock(in.From, now) + " UTC, still going"
	}
	return "From " + clock(in.From, now) + " to " + clock(in.To, in.From) + " UTC"
}

var causePlace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`,? at \S+:\d+.*$`) })

// What returns "2,310 requests on 4 routes waited for a mutex".
func (in *Incident) What() string {
	routes := slices.DeleteFunc(slices.Clone(in.Routes), func(s Share) bool {
		return s.Requests == in.CulpritsOwn() && (in.Culprit == s.Key || strings.HasPrefix(in.Culprit, s.Key+" in "))
	})
	where, cause := document.Plural(len(routes), "route"), in.Cause
	if len(routes) == 1 {
		where = safe.Clip(routes[0].Key, 100)
	}
	// Other routes may wait at other lines, and a culprit's line matters more.
	if len(routes) != 1 || in.Culprit != "" {
		cause = causePlace().ReplaceAllString(cause, "")
	}
	switch verb, rest, _ := strings.Cut(cause, " "); verb {
	case "waiting":
		cause = "waited " + rest
	case "in", "":
		cause = "were slow " + cause
	default:
		cause = "were slow, " + cause
	}
	return fmt.Sprintf("%s on %s %s", document.Plural(in.Victims, "request"), where, strings.TrimSpace(cause))
}

// Blames returns the words that lead to the culprit.
func (in *Incident) Blames() string {
	if in.Ongoing {
		return "The culprit is"
	}
	return "The culprit was"
}

// AsSummary returns the culprit in the form that a request has it.
func (in *Incident) AsSummary() report.Summary {
	return report.Summary{Culprit: in.Culprit, CulpritProbable: in.CulpritProbable, CulpritID: in.CulpritID}
}

// CulpritsOwn returns how many of the requests are no victims.
func (in *Incident) CulpritsOwn() int { return in.Requests - in.Victims }

// Tally returns "512 of 3,000 saved", and what else there is to count.
func (in *Incident) Tally() string {
	text := humanize.Comma(int64(in.Saved)) + " of " + humanize.Comma(int64(in.Requests)) + " saved"
	if own := in.CulpritsOwn(); own > 0 {
		text += fmt.Sprintf(" (with %s of the culprit's own)", humanize.Comma(int64(own)))
	}
	if in.Running > 0 {
		text += fmt.Sprintf("; %s still running", humanize.Comma(int64(in.Running)))
	}
	return text
}

// MainRoutes returns the routes that there is room for.
func (in *Incident) MainRoutes() []Share { return first(in.Routes, overviewRows) }

// Bar is a step of an incident's plot, in a picture that is 100 units each way.
type Bar struct{ X, Y, Width, Height float64 }

// Peak returns the most requests that began in one step.
func (in *Incident) Peak() int { return slices.Max(append([]int{1}, in.Plot...)) }

// Bars returns the steps of the plot in which a request began.
func (in *Incident) Bars() []Bar {
	var bars []Bar
	width, peak := 100/float64(max(len(in.Plot), 10)), float64(in.Peak())
	for i, n := range in.Plot {
		if height := max(100*float64(n)/peak, 4); n > 0 {
			bars = append(bars, Bar{float64(i) * width, 100 - height, width * 0.85, height})
		}
	}
	return bars
}

// Incidents is the page that lists incidents.
type Incidents struct {
	Incidents []*Incident // newest first
	Next      string
	Warnings  []string
}

func (*Incidents) heading() (template, title, tab string) {
	return "incidents", "Incidents", "incidents"
}

// Fleet returns what the incidents can be filtered by.
func (p *Incidents) Fleet() (f Fleet) {
	for _, in := range p.Incidents {
		f.Services = append(f.Services, in.Service)
		for _, s := range in.MainRoutes() {
			f.Routes = append(f.Routes, s.Key)
		}
	}
	return Fleet{Routes: slices.Compact(slices.Sorted(slices.Values(f.Routes))), Services: slices.Compact(slices.Sorted(slices.Values(f.Services)))}
}

// Leading returns the few incidents to show first: those that go on, the largest
// first, and then the newest.
func (o *Overview) Leading() []*Incident {
	weight := func(in *Incident) int {
		if in.Ongoing {
			return in.Requests
		}
		return 0
	}
	return first(slices.SortedStableFunc(slices.Values(o.Incidents), func(a, b *Incident) int { return cmp.Compare(weight(b), weight(a)) }), leadingIncidents)
}
