package ui

import (
	"net/http"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// How much of a long list a page shows.
const (
	overviewRows = 5
	liveRows     = 500
)

// Overview is the first page.
type Overview struct {
	Requests  []report.Summary // newest first
	Incidents []Incident       // the same, folded
	Next      string           // the cursor of older requests
	Hanging   []report.Summary
	Groups    []GroupRow
	Files     []File
	Warnings  []string
}

func (*Overview) heading() (template, title, tab string) { return "overview", "Slow requests", "slow" }

// Oldest returns the hanging requests that there is room for.
func (o *Overview) Oldest() []report.Summary { return first(o.Hanging, overviewRows) }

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

// Fleet is the services, instances and builds among some requests.
type Fleet struct{ Services, Instances, Builds []string }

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
