package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/report"
)

const (
	// incidentGap is the quiet time after which a cause counts as a new incident.
	incidentGap = 30 * time.Second
	// Fewer requests than this are easier to read as rows of their own.
	leastIncident = 3
)

// Incident is the requests that were slow for one cause at one time. It may be a single one.
type Incident struct {
	Requests   []report.Summary // slowest first
	Start, End time.Time

	newest int // the place of its newest request in the list that was folded
}

// Slowest returns the incident's slowest request.
func (in Incident) Slowest() report.Summary { return in.Requests[0] }

// Names returns the names of the incident's requests, the slowest's first.
func (in Incident) Names() []string {
	return distinct(in.Requests, func(s report.Summary) string { return s.Name })
}

// Fold sorts a list that is newest first into incidents, in the same order.
func Fold(requests []report.Summary) []Incident {
	var runs [][]int
	type open struct {
		run int
		end time.Time
	}
	byCause := map[string]open{}
	for i, s := range slices.Backward(requests) {
		o, ok := byCause[s.Cause]
		if !ok || s.Cause == "" || s.Start.Sub(o.end) > incidentGap {
			o = open{run: len(runs)}
			runs = append(runs, nil)
		}
		if end := s.Start.Add(s.Duration); end.After(o.end) {
			o.end = end
		}
		byCause[s.Cause] = o
		runs[o.run] = append(runs[o.run], i)
	}

	var incidents []Incident
	for _, run := range runs {
		size := len(run)
		if size < leastIncident {
			size = 1
		}
		for members := range slices.Chunk(run, size) {
			incidents = append(incidents, incidentOf(requests, members))
		}
	}
	slices.SortFunc(incidents, func(a, b Incident) int { return cmp.Compare(a.newest, b.newest) })
	return incidents
}

// incidentOf gathers the requests at these places, which are oldest first.
func incidentOf(requests []report.Summary, members []int) Incident {
	in := Incident{Start: requests[members[0]].Start, newest: members[len(members)-1]}
	for _, i := range members {
		s := requests[i]
		in.Requests = append(in.Requests, s)
		if end := s.Start.Add(s.Duration); end.After(in.End) {
			in.End = end
		}
	}
	slices.SortStableFunc(in.Requests, func(a, b report.Summary) int { return cmp.Compare(b.Duration, a.Duration) })
	return in
}

// distinct returns the non-empty values of a field, in order of appearance.
func distinct(requests []report.Summary, field func(report.Summary) string) []string {
	var values []string
	seen := map[string]bool{"": true}
	for _, s := range requests {
		if v := field(s); !seen[v] {
			seen[v] = true
			values = append(values, v)
		}
	}
	return values
}
