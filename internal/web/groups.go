package web

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

// maxCauses is how many of a group's commonest causes are named.
const maxCauses = 3

func (h *handler) groups(x *exchange) error {
	x.chrome.Ignores = []string{"q", "incident", "group", "route", "min"}
	f := x.params.filter("key")
	if f.Group != nil {
		return h.group(x, f)
	}
	x.params.choice("set", slowSet, allSet, diffSet)
	if x.params.err != nil {
		return x.params.err
	}
	groups, err := h.Store.Groups(x.ctx, f)
	if err != nil {
		return err
	}
	saved := h.newest(x, f)
	rows, warnings := groupRows(groups, saved.Requests), union(groups.Warnings, saved.Warnings)
	from, to := covered(groups)
	return x.answer(listing{
		page: func() ui.Page {
			return &ui.Groups{Groups: rows, From: from, To: to, Requests: saved.Requests, Warnings: warnings}
		},
		text: func(w io.Writer) { writeGroups(w, rows, warnings) },
		json: func() any {
			return struct {
				Groups   []ui.GroupRow `json:"groups"`
				From     time.Time     `json:"from,omitzero"`
				To       time.Time     `json:"to,omitzero"`
				Warnings []string      `json:"warnings,omitempty"`
			}{rows, from, to, warnings}
		},
	})
}

// newest returns saved requests that only add to an answer, so a failure is a warning.
func (h *handler) newest(x *exchange, f store.Filter) store.Page {
	ctx, cancel := context.WithTimeout(x.ctx, extraTimeout)
	defer cancel()
	page, err := h.Store.List(ctx, store.Query{Filter: f, Limit: maxLimit})
	if err != nil {
		return store.Page{Warnings: []string{"The saved requests could not be read: " + err.Error()}}
	}
	return page
}

func covered(g store.Groups) (from, to time.Time) {
	if g.Period == nil {
		return from, to
	}
	return g.From.UTC(), g.To.UTC()
}

// isPartial reports whether a group has slow requests that no period covers. The
// store counts those, but leaves them out of the histogram.
func isPartial(g period.Group) bool {
	var timed int64
	for _, n := range g.Durations.Counts {
		timed += n
	}
	// The first release's periods have no histogram at all.
	return timed < g.Requests() && (timed > 0 || g.NormalRequests == 0)
}

// quantiles returns a group's p50 and p99, or zeros where they are not known.
func quantiles(g period.Group) (p50, p99 ui.Millis) {
	half, _ := g.Durations.Quantile(0.5)
	most, _ := g.Durations.Quantile(0.99)
	return ui.MillisOf(half), ui.MillisOf(most)
}

// groupRows joins the groups' counts with the causes of their saved requests.
// The group with the most slow requests comes first.
func groupRows(groups store.Groups, saved []report.Summary) []ui.GroupRow {
	rows := []ui.GroupRow{}
	if groups.Period == nil {
		return rows
	}
	causes := map[string]map[string]int{}
	for _, s := range saved {
		if s.Cause == "" {
			continue
		}
		if causes[s.Group] == nil {
			causes[s.Group] = map[string]int{}
		}
		causes[s.Group][s.Cause]++
	}
	for _, g := range groups.Groups {
		counts := causes[g.Key]
		commonest := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
		})
		row := ui.GroupRow{Key: g.Key, Requests: g.Requests(), Slow: g.SlowRequests, Causes: []ui.Cause{}, Partial: isPartial(g)}
		row.P50, row.P99 = quantiles(g)
		for _, cause := range commonest[:min(len(commonest), maxCauses)] {
			row.Causes = append(row.Causes, ui.Cause{Text: cause, Requests: counts[cause]})
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b ui.GroupRow) int {
		return cmp.Or(cmp.Compare(b.Slow, a.Slow), cmp.Compare(b.Requests, a.Requests))
	})
	return rows
}
