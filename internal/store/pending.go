package store

import (
	"context"
	"slices"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

// WithPending returns, for one query, a reader of saved and of the slow requests
// that are not saved yet. Take those first: one that is saved meanwhile counts once.
//
// Requests are not saved in the order of the list, so pages of saved alone would
// skip each that is saved behind the cursor.
func WithPending(saved Reader, requests []report.Summary, load func(report.Summary) (*report.Report, error)) Reader {
	if len(requests) == 0 {
		return saved
	}
	return Union(saved, pending{requests, load})
}

type pending struct {
	requests []report.Summary
	load     func(report.Summary) (*report.Report, error)
}

func (p pending) String() string { return "this process's memory" }

func (p pending) List(ctx context.Context, q Query) (Page, error) {
	pager, err := NewPager(q)
	if err != nil {
		return Page{}, err
	}
	for _, s := range slices.SortedFunc(slices.Values(p.requests), newestFirst) {
		if ctx.Err() != nil || !pager.Offer(s, func() (*report.Report, error) { return p.load(s) }) {
			break
		}
	}
	return pager.Page(), ctx.Err()
}

func newestFirst(a, b report.Summary) int { return PositionOf(b).Compare(PositionOf(a)) }

func (p pending) Find(_ context.Context, id string) (Page, error) {
	others := func(s report.Summary) bool { return id == "" || s.ID != id && s.TraceID != id }
	return Found(slices.DeleteFunc(slices.Clone(p.requests), others), nil), nil
}

func (p pending) Load(_ context.Context, s report.Summary) (*report.Report, error) {
	if !slices.ContainsFunc(p.requests, func(held report.Summary) bool { return held.ID == s.ID }) {
		return nil, ErrNotFound
	}
	return p.load(s)
}

func (p pending) Groups(context.Context, Filter) (Groups, error) {
	return Groups{Period: new(period.Period)}, nil
}

func (p pending) Records(context.Context, Filter) (records Records, err error) {
	for _, s := range p.requests {
		r := incident.RecordOf(s)
		r.Saved = false
		records.Requests = append(records.Requests, r)
	}
	return records, nil
}
