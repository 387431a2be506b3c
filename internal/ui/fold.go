package ui

import (
	"cmp"
	"slices"

	"github.com/tailprof/tailprof/report"
)

// Row is a row of the list: one request, or those on the page that are of one incident.
type Row struct {
	Requests []report.Summary // newest first
	Incident *Incident
}

// Fold puts each incident's requests in one row, in the place of its newest.
func Fold(requests []report.Summary, incidentOf func(report.Summary) *Incident) []Row {
	var rows []Row
	places := map[*Incident]int{}
	for _, s := range requests {
		in := incidentOf(s)
		i, ok := places[in]
		if !ok || in == nil {
			i, places[in] = len(rows), len(rows)
			rows = append(rows, Row{Incident: in})
		}
		rows[i].Requests = append(rows[i].Requests, s)
	}
	return rows
}

// Slowest returns the row's slowest request.
func (r Row) Slowest() report.Summary {
	return slices.MaxFunc(r.Requests, func(a, b report.Summary) int { return cmp.Compare(a.Duration, b.Duration) })
}

// Names returns the names of the row's requests.
func (r Row) Names() []string {
	return distinct(r.Requests, func(s report.Summary) string { return s.Name })
}

// InState returns how many of the row's requests are in a state.
func (r Row) InState(state report.Progress) (n int) {
	for _, s := range r.Requests {
		if s.State == state {
			n++
		}
	}
	return n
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
