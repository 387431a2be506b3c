package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

const (
	maxExamples = 6
	// An incident's profile is the sum of at most this many of its requests.
	maxMerged = 500
	// mergeRounds is how many passes over its time they are read in, so that those
	// that are read before extraTimeout are from all over it.
	mergeRounds = 25
)

// incident serves one incident, with the merged profile of its saved requests.
func (h *handler) incident(x *exchange) error {
	out, f := x.output(), x.params.origin()
	if x.params.err != nil {
		return x.params.err
	}
	in, warnings, err := h.findIncident(x, x.arg, f)
	if err != nil {
		return err
	}
	saved, err := h.Store.List(x.ctx, store.Query{Filter: f, Incident: in, Limit: maxLimit})
	if err != nil {
		return err
	}
	shown, examples := showIncident(in), examplesOf(saved.Requests, in.CulpritID)
	profile, merged := h.mergeRequests(x.ctx, saved.Requests, out.view)
	profile.Start, profile.Duration = in.From, in.To.Sub(in.From)
	f.Service = cmp.Or(in.Service, f.Service)
	d := &document.Document{
		Title: "Incident " + in.ID, Summary: shown.Sentence(x.params.now) + " " + shown.Tally() + ".", Origin: h.origin(f),
		Profile: profile, View: out.view, Notes: union(warnings, saved.Warnings),
	}
	if merged < in.Requests {
		d.Notes = append(d.Notes, fmt.Sprintf("The profile is the sum of %d of the incident's %s.", merged, document.Plural(in.Requests, "request")))
	}
	if x.format == "text" {
		if in.CulpritID != "" {
			d.Notes = append(d.Notes, "The culprit's own profile: requests/"+in.CulpritID)
		}
		for _, s := range examples {
			d.Notes = append(d.Notes, fmt.Sprintf("Example: requests/%s, %s: %s", s.ID, s.Name, s.Verdict))
		}
	}
	x.chrome.Path = "incidents/" + in.ID
	return x.profile(out, "incident-"+in.ID, &ui.Profile{Document: d, Incident: shown, Saved: examples}, func(body jsonfmt.Body) any {
		return struct {
			jsonfmt.Body
			*ui.Incident
			Merged   int               `json:"merged"`
			Examples []jsonfmt.Summary `json:"examples"`
		}{body, shown, merged, jsonfmt.Summaries(examples)}
	})
}

// mergeRequests adds up as many of the requests as its limits allow, and says how many.
func (h *handler) mergeRequests(ctx context.Context, requests []report.Summary, view report.View) (sum *report.Profile, merged int) {
	ctx, cancel := context.WithTimeout(ctx, extraTimeout)
	defer cancel()
	sum = &report.Profile{Unit: report.Nanoseconds}
	for round := range mergeRounds {
		for i := round; i < len(requests) && merged < maxMerged && ctx.Err() == nil; i += mergeRounds {
			if r, err := h.Store.Load(ctx, requests[i]); err == nil {
				sum.Samples = append(sum.Samples, r.Profile(view).Samples...)
				merged++
			}
		}
		sum.Compact()
	}
	return sum, merged
}

// examplesOf picks the culprit's request, the slowest of each route, and then the slowest of the rest.
func examplesOf(requests []report.Summary, culpritID string) []report.Summary {
	requests = slices.SortedStableFunc(slices.Values(requests), func(a, b report.Summary) int { return cmp.Compare(b.Duration, a.Duration) })
	rank, seen := map[string]int{culpritID: -1}, map[string]int{}
	for _, s := range requests {
		if s.ID != culpritID {
			rank[s.ID] = seen[s.Name]
		}
		seen[s.Name]++
	}
	slices.SortStableFunc(requests, func(a, b report.Summary) int { return cmp.Compare(rank[a.ID], rank[b.ID]) })
	return requests[:min(len(requests), maxExamples)]
}
