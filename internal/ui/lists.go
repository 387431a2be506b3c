package ui

import (
	"net/http"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// How much of a long list a page shows.
const (
	leadingIncidents = 3
	overviewRows     = 5
	liveRows         = 500
)

// Overview is the first page.
type Overview struct {
	Requests  []report.Summary // newest first
	Rows      []Row            // the same, folded
	Incidents []*Incident      // newest first
	Next      string           // the cursor of older requests
	Hanging   []report.Summary
	Groups    []GroupRow
	Files     []File
	Warnings  []string
	Unsaved   string // why saving fails, if it does
}

func (*Overview) heading() (template, title, tab string) { return "overview", "Slow requests", "slow" }

// Oldest returns the hanging requests that there is room for.
func (o *Overview) Oldest() []report.Summary { return first(o.Hanging, overviewRows) }

// Counted returns the number of slow requests in the groups, saved or not.
func (o *Overview) Counted() (n int64) {
	for _, g := range o.Groups {
		n += g.Slow
	}
	return n
}

// Worst returns the groups that there is room for.
func (o *Overview) Worst() []GroupRow { return first(o.Groups, overviewRows) }

// Fleet returns what the requests can be filtered by.
func (o *Overview) Fleet() Fleet { return fleetOf(o.Requests) }

// Points returns the data of the scatter plot.
func (o *Overview) Points() any {
	type point struct {
		ID       string  `json:"id"`
		Name     string  `json:"name"`
		Start    int64   `json:"start"` // Unix milliseconds
		Duration float64 `json:"duration"`
		Cause    string  `json:"cause"`
		Done     bool    `json:"done"`
	}
	points := make([]point, len(o.Requests))
	for i, s := range o.Requests {
		points[i] = point{s.ID, safe.Clip(s.Name, 200), s.Start.UnixMilli(), float64(s.Duration), s.Cause, s.State == report.Done}
	}
	return points
}

// Fleet is the routes, services, instances and builds among some requests.
type Fleet struct{ Routes, Services, Instances, Builds []string }

// OtherBuild returns a build to compare with the given one, or else with the newest.
func (f Fleet) OtherBuild(build string) string {
	for i, other := range f.Builds {
		if other != build && (build != "" || i > 0) {
			return other
		}
	}
	return ""
}

func fleetOf(requests []report.Summary) Fleet {
	return Fleet{
		distinct(requests, func(s report.Summary) string { return s.Name }),
		distinct(requests, func(s report.Summary) string { return s.Service }),
		distinct(requests, func(s report.Summary) string { return s.Instance }),
		distinct(requests, func(s report.Summary) string { return s.Build }),
	}
}

// File is a profile from another tool.
type File struct {
	Path   string `json:"path"`
	Title  string `json:"title"`
	Total  string `json:"total"` // in words
	Stacks int    `json:"stacks"`
}

// Live is the page of running requests.
type Live struct {
	Requests []report.Summary // oldest first
}

func (*Live) heading() (template, title, tab string) { return "live", "Running now", "live" }

// Oldest returns the requests that there is room for.
func (l *Live) Oldest() []report.Summary { return first(l.Requests, liveRows) }

// Fleet returns what the requests can be filtered by.
func (l *Live) Fleet() Fleet { return fleetOf(l.Oldest()) }

// Groups is the page that lists the groups.
type Groups struct {
	Groups   []GroupRow
	From, To time.Time        // of the periods that were summed
	Requests []report.Summary // the newest saved ones
	Warnings []string
}

func (*Groups) heading() (template, title, tab string) { return "groups", "Groups", "groups" }

// Fleet returns what the groups can be filtered by.
func (g *Groups) Fleet() Fleet { return fleetOf(g.Requests) }

// GroupRow is a group's counts, and its commonest causes among the newest saved requests.
type GroupRow struct {
	Key      string  `json:"key"`
	Requests int64   `json:"requests"`
	Slow     int64   `json:"slow_requests"`
	Causes   []Cause `json:"causes"`
	// Partial reports that some normal requests were not counted.
	Partial bool   `json:"partial,omitempty"`
	P50     Millis `json:"p50_ms,omitempty"`
	P99     Millis `json:"p99_ms,omitempty"`
}

// Uncounted explains a group that is Partial.
const Uncounted = "Some normal requests may not be counted: their process was killed, or has not saved its latest period yet."

// Millis is a duration in milliseconds, or 0 if it is not known.
type Millis float64

// MillisOf converts a duration.
func MillisOf(d time.Duration) Millis { return Millis(d) / Millis(time.Millisecond) }

func (m Millis) String() string {
	if m == 0 {
		return ""
	}
	return document.Duration(time.Duration(m * Millis(time.Millisecond)))
}

// Cause is a verdict without its figures, and how many requests had it.
type Cause struct {
	Text     string `json:"cause"`
	Requests int    `json:"requests"`
}

// Problem is the page of an error.
type Problem struct {
	Status int
	Text   string
	Advice []string
	Login  *Login
}

func (p *Problem) heading() (template, title, tab string) {
	return "problem", http.StatusText(p.Status), ""
}

// Login is the form that asks for the shared secret.
type Login struct {
	Next   string // where to go afterwards, below the mount point
	Failed bool
}

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }
