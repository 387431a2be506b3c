package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/report"
)

// The most work that one page may cost one reader.
const (
	maxSearched = 2000 // reports opened to look for a function
	maxPageTime = 2 * time.Second
)

// MaxFound is the most requests that one reader's Find returns.
const MaxFound = 1000

// Pager builds a page from requests that a reader offers newest first.
type Pager struct {
	// Before and Since enclose the page: it holds positions older than Before,
	// that started at or after Since.
	Before Position
	Since  int64

	Warnings Warnings

	query    Query
	search   string
	began    time.Time
	page     Page
	last     Position // of the last request looked at
	offered  int
	searched int
}

// NewPager returns the pager for a query, or ErrBadCursor.
func NewPager(q Query) (*Pager, error) {
	q.Limit = max(q.Limit, 1)
	p := &Pager{Before: endOfTime, Since: Nanos(q.From), query: q, search: strings.ToLower(q.Search), began: time.Now()}
	if q.Cursor != "" {
		var err error
		if p.Before, err = parseCursor(q.Cursor); err != nil {
			return nil, err
		}
	}
	if to := (Position{Start: Nanos(q.To)}); !q.To.IsZero() && to.Compare(p.Before) < 0 {
		p.Before = to
	}
	if in := q.Incident; in != nil {
		p.Since = max(p.Since, Nanos(in.From))
		if end := (Position{Start: Nanos(in.To) + 1}); end.Compare(p.Before) < 0 {
			p.Before = end
		}
	}
	return p, nil
}

// Offer adds s to the page if it matches, and reports whether the pager wants
// more. It calls load only to search among the request's calls and functions.
func (p *Pager) Offer(s report.Summary, load func() (*report.Report, error)) (more bool) {
	at := PositionOf(s)
	if at.Compare(p.Before) >= 0 {
		return true
	}
	if at.Start < p.Since {
		return false
	}
	if p.offered > 0 && (p.searched >= maxSearched || time.Since(p.began) > maxPageTime) {
		p.StopEarly()
		return false
	}
	p.offered++
	p.last = at
	if !p.matches(s, load) {
		return true
	}
	if len(p.page.Requests) == p.query.Limit {
		p.page.Next = PositionOf(p.page.Requests[p.query.Limit-1]).Cursor()
		return false
	}
	p.page.Requests = append(p.page.Requests, s)
	return true
}

// StopEarly ends the page at the last request offered, with a warning unless it is full.
func (p *Pager) StopEarly() {
	if p.offered == 0 {
		return
	}
	p.page.Next = p.last.Cursor()
	if len(p.page.Requests) < p.query.Limit {
		p.page.Warnings = append(p.page.Warnings, fmt.Sprintf("The search stopped after %d requests, at %s. The next page goes on from there.",
			p.offered, time.Unix(0, p.last.Start).UTC().Format(time.RFC3339)))
	}
}

// Page returns what was collected.
func (p *Pager) Page() Page {
	page := p.page
	page.Warnings = append(p.Warnings.List(), page.Warnings...)
	return page
}

// MustOpen reports whether only the request's report can tell if it matches.
func (p *Pager) MustOpen(s report.Summary) bool {
	return p.search != "" && p.query.passes(s) && !summaryHas(s, p.search)
}

// Matches reports whether a request matches q by its summary alone, so a search
// leaves out its calls and functions.
func (q Query) Matches(s report.Summary) bool {
	return q.passes(s) && !s.Start.Before(q.From) && (q.To.IsZero() || s.Start.Before(q.To)) && summaryHas(s, strings.ToLower(q.Search))
}

// passes tests all of q but its time range and its search.
func (q Query) passes(s report.Summary) bool {
	return s.Duration >= q.Min && (q.Group == nil || *q.Group == s.Group) && q.hasOrigin(s.Service, s.Instance, s.Build) &&
		q.HasRoute(s.Name) && (q.Incident == nil || q.Incident.Has(PositionOf(s).ID))
}

// HasRoute reports whether requests of this name are of q's route.
func (q Query) HasRoute(name string) bool {
	if q.Route == "" || q.Route == name {
		return true
	}
	method, path, _ := strings.Cut(name, " ")
	route := strings.TrimSpace(q.Route)
	typedMethod, typedPath, _ := strings.Cut(route, " ")
	return route == name || route == path || strings.EqualFold(typedMethod, method) && strings.TrimSpace(typedPath) == path
}

func summaryHas(s report.Summary, lower string) bool {
	return anyHas(lower, s.Name, s.Verdict, s.Culprit, s.WaitsFor) || lower == s.ID || lower == s.TraceID
}

func anyHas(lower string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lower) })
}

func (p *Pager) matches(s report.Summary, load func() (*report.Report, error)) bool {
	if !p.MustOpen(s) {
		return p.query.passes(s)
	}
	p.searched++
	r, err := load()
	if err != nil {
		if !errors.Is(err, ErrNotFound) {
			p.Warnings.Add("Request %s could not be searched: %v", s.ID, err)
		}
		return false
	}
	seen := map[*report.Frame]bool{}
	runs := func(iv report.Interval) bool {
		return slices.ContainsFunc(iv.Stack, func(f *report.Frame) bool {
			if seen[f] {
				return false
			}
			seen[f] = true
			return anyHas(p.search, f.Func)
		})
	}
	return slices.ContainsFunc(r.Calls, func(c report.Call) bool { return anyHas(p.search, c.Target, c.What) }) ||
		slices.ContainsFunc(r.Critical, runs) ||
		slices.ContainsFunc(r.Lanes, func(l report.Lane) bool { return slices.ContainsFunc(l.Intervals, runs) })
}

func (f Filter) hasOrigin(service, instance, build string) bool {
	return (f.Service == "" || f.Service == service) && (f.Instance == "" || f.Instance == instance) && (f.Build == "" || f.Build == build)
}

// Found returns the answer to Find: each request once, slowest first.
func Found(requests []report.Summary, warnings []string) Page {
	requests = distinct(requests)
	slices.SortStableFunc(requests, func(a, b report.Summary) int { return cmp.Compare(b.Duration, a.Duration) })
	if len(requests) > MaxFound {
		requests = requests[:MaxFound]
		warnings = append(warnings, fmt.Sprintf("More than %d requests have this id; the rest are left out.", MaxFound))
	}
	return Page{Requests: requests, Warnings: warnings}
}

// distinct keeps the first summary of each request, or its final one if the first is partial.
func distinct(requests []report.Summary) []report.Summary {
	var kept []report.Summary
	index := map[string]int{}
	for _, s := range requests {
		if i, ok := index[s.ID]; !ok {
			index[s.ID] = len(kept)
			kept = append(kept, s)
		} else if s.State == report.Done && kept[i].State != report.Done {
			kept[i] = s
		}
	}
	return kept
}
