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
	return p, nil
}

// Offer adds s to the page if it matches, and reports whether the pager wants
// more. It calls load only to search among the request's functions.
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
	return p.search != "" && p.passesFilter(s) && !p.isIn(s.Name) && !p.isIn(s.Verdict)
}

func (p *Pager) passesFilter(s report.Summary) bool {
	q := p.query
	return s.Duration >= q.Min && (q.Group == nil || *q.Group == s.Group) && q.hasOrigin(s.Service, s.Instance, s.Build)
}

func (p *Pager) matches(s report.Summary, load func() (*report.Report, error)) bool {
	if !p.MustOpen(s) {
		return p.passesFilter(s)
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
	calls := func(iv report.Interval) bool {
		return slices.ContainsFunc(iv.Stack, func(f *report.Frame) bool {
			if seen[f] {
				return false
			}
			seen[f] = true
			return p.isIn(f.Func)
		})
	}
	return slices.ContainsFunc(r.Critical, calls) ||
		slices.ContainsFunc(r.Lanes, func(l report.Lane) bool { return slices.ContainsFunc(l.Intervals, calls) })
}

func (p *Pager) isIn(text string) bool { return strings.Contains(strings.ToLower(text), p.search) }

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
