package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// How long a union waits for one reader. Each is longer than what a healthy
// reader allows itself.
const (
	listPatience = 4 * time.Second
	loadPatience = 20 * time.Second
)

// Union returns a Reader of all that the readers hold. What several hold counts
// once, and comes from the first of them. A reader that fails or is slow costs a
// warning, unless all fail.
func Union(readers ...Reader) Reader {
	if len(readers) == 1 {
		return readers[0]
	}
	var flat union
	for _, r := range readers {
		if u, ok := r.(union); ok {
			flat = append(flat, u...)
		} else {
			flat = append(flat, r)
		}
	}
	return flat
}

type union []Reader

func (u union) List(ctx context.Context, q Query) (Page, error) {
	if _, err := NewPager(q); err != nil {
		return Page{}, err
	}
	pages, warnings, err := askAll(ctx, u, listPatience, func(ctx context.Context, r Reader) (Page, error) { return r.List(ctx, q) })
	if err != nil {
		return Page{}, err
	}
	merged := Page{Warnings: warnings}
	// Past the horizon, some reader has requests that it has not shown yet.
	var horizon Position
	for _, p := range pages {
		merged.Requests = append(merged.Requests, p.Requests...)
		merged.Warnings = append(merged.Warnings, p.Warnings...)
		if next, err := parseCursor(p.Next); err == nil && next.Compare(horizon) >= 0 {
			horizon, merged.Next = next, p.Next
		}
	}
	merged.Requests = slices.DeleteFunc(distinct(merged.Requests), func(s report.Summary) bool { return PositionOf(s).Compare(horizon) < 0 })
	slices.SortFunc(merged.Requests, newestFirst)
	if limit := max(q.Limit, 1); len(merged.Requests) > limit {
		merged.Requests = merged.Requests[:limit]
		merged.Next = PositionOf(merged.Requests[limit-1]).Cursor()
	}
	return merged, nil
}

func (u union) Find(ctx context.Context, id string) (Page, error) {
	pages, warnings, err := askAll(ctx, u, listPatience, func(ctx context.Context, r Reader) (Page, error) { return r.Find(ctx, id) })
	if err != nil {
		return Page{}, err
	}
	var requests []report.Summary
	for _, p := range pages {
		requests = append(requests, p.Requests...)
		warnings = append(warnings, p.Warnings...)
	}
	return Found(requests, warnings), nil
}

func (u union) Load(ctx context.Context, s report.Summary) (*report.Report, error) {
	var partial *report.Report
	failure := ErrNotFound
	for _, r := range u {
		got := <-ask(ctx, loadPatience, func(ctx context.Context) (*report.Report, error) { return r.Load(ctx, s) })
		switch {
		case got.err == nil && s.State == report.Done && got.value.State != report.Done:
			partial = got.value
		case got.err == nil:
			return got.value, nil
		case !errors.Is(got.err, ErrNotFound):
			failure = got.err
		}
	}
	if partial != nil {
		return partial, nil
	}
	return nil, failure
}

func (u union) Groups(ctx context.Context, f Filter) (Groups, error) {
	type answer struct {
		Groups                // from a reader that can only add up
		stored []StoredPeriod // from the others
		lister Reader
	}
	answers, warnings, err := askAll(ctx, u, loadPatience, func(ctx context.Context, r Reader) (a answer, err error) {
		lister, ok := r.(PeriodLister)
		if !ok {
			a.Groups, err = r.Groups(ctx, f)
			return a, err
		}
		got := <-ask(ctx, listPatience, func(ctx context.Context) (a answer, err error) {
			a.stored, a.Warnings, err = lister.Periods(ctx, f)
			return a, err
		})
		got.value.lister = r
		return got.value, got.err
	})
	if err != nil {
		return Groups{}, err
	}
	var (
		stored  []StoredPeriod
		sums    []*period.Period
		listers union
	)
	for _, a := range answers {
		stored = append(stored, a.stored...)
		warnings = append(warnings, a.Warnings...)
		if a.Period != nil {
			sums = append(sums, a.Period)
		} else {
			listers = append(listers, a.lister)
		}
	}
	groups, err := sumPeriods(ctx, listers, stored, f)
	if err != nil {
		return Groups{}, err
	}
	return Groups{period.Merge(append(sums, groups.Period)...), append(warnings, groups.Warnings...)}, nil
}

// GroupsWith returns the groups of r and of a period that was not yet saved. If it
// has been since, it counts once.
func GroupsWith(ctx context.Context, r Reader, unsaved *period.Period, f Filter) (Groups, error) {
	return Union(r, onePeriod{period: unsaved}).Groups(ctx, f)
}

// onePeriod is a PeriodLister without requests.
type onePeriod struct {
	pending
	period *period.Period
}

func (o onePeriod) Periods(_ context.Context, f Filter) ([]StoredPeriod, []string, error) {
	if !f.MatchesPeriod(o.period) {
		return nil, nil, nil
	}
	load := func(context.Context, bool) (*period.Period, error) { return o.period, nil }
	return []StoredPeriod{{From: o.period.From, To: o.period.To, Instance: Digest(o.period.Instance), Load: load}}, nil, nil
}

type result[T any] struct {
	value T
	err   error
}

// askAll puts a question to all readers at once, and returns the answers in their order.
func askAll[T any](ctx context.Context, readers []Reader, patience time.Duration, question func(context.Context, Reader) (T, error)) (answers []T, warnings []string, err error) {
	var pending []<-chan result[T]
	for _, r := range readers {
		pending = append(pending, ask(ctx, patience, func(ctx context.Context) (T, error) { return question(ctx, r) }))
	}
	var errs []error
	for i, p := range pending {
		got := <-p
		if got.err == nil {
			answers = append(answers, got.value)
			continue
		}
		name := "one source"
		if named, ok := readers[i].(fmt.Stringer); ok {
			name = named.String()
		}
		errs = append(errs, got.err)
		warnings = append(warnings, fmt.Sprintf("Whatever is only in %s is left out: %v", name, got.err))
	}
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	if len(answers) == 0 {
		return nil, nil, errors.Join(errs...)
	}
	return answers, warnings, nil
}

// ask runs question, and answers in time even if it is stuck in a system call.
func ask[T any](ctx context.Context, patience time.Duration, question func(context.Context) (T, error)) <-chan result[T] {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %v", patience))
	answer := make(chan result[T], 2) // the first to arrive counts
	context.AfterFunc(ctx, func() { answer <- result[T]{err: context.Cause(ctx)} })
	go func() {
		defer cancel()
		var got result[T]
		got.err = safe.Call(func() (err error) {
			got.value, err = question(ctx)
			return err
		})
		if ctx.Err() == nil {
			answer <- got
		}
	}()
	return answer
}
