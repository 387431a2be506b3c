package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/safe"
)

// The most work that one sum of periods may cost.
const (
	MaxPeriods  = 2500
	periodBatch = 16 // periods that are read at once, and held before they are merged

	maxCountsTime  = 2 * time.Second // the overview waits for these
	maxSamplesTime = 12 * time.Second
	lastBatchTime  = 3 * time.Second // that a batch under way then has left
)

// StoredPeriod is a period that has not been read yet.
type StoredPeriod struct {
	From, To time.Time
	// Instance is [Digest] of its instance. With From, it identifies the period.
	Instance uint64
	// Load reads the period, which may lack its samples unless they are asked for.
	Load func(ctx context.Context, samples bool) (*period.Period, error)
}

// PeriodLister is a Reader that can name its periods one by one, which lets
// [Union] count once a period that several readers hold.
type PeriodLister interface {
	Reader
	// Periods returns at least the periods that match f, or the newest
	// MaxPeriods and one more.
	Periods(ctx context.Context, f Filter) (periods []StoredPeriod, warnings []string, err error)
}

// Overlaps reports whether a period has any time in common with the filter's range.
func (f Filter) Overlaps(from, to time.Time) bool {
	return (f.From.IsZero() || to.After(f.From)) && (f.To.IsZero() || from.Before(f.To))
}

// MatchesPeriod reports whether the filter takes in p, whatever its groups.
func (f Filter) MatchesPeriod(p *period.Period) bool {
	return f.Overlaps(p.From, p.To) && f.hasOrigin(p.Service, p.Instance, p.Build)
}

// GroupsOf implements [Reader.Groups] for a PeriodLister.
func GroupsOf(ctx context.Context, l PeriodLister, f Filter) (Groups, error) {
	periods, warnings, err := l.Periods(ctx, f)
	if err != nil {
		return Groups{}, err
	}
	groups, err := sumPeriods(ctx, l, periods, f)
	groups.Warnings = append(warnings, groups.Warnings...)
	return groups, err
}

// sumPeriods adds up the periods, newest first, as far as its limits allow, and
// then the requests of r that are in none.
func sumPeriods(ctx context.Context, r Reader, stored []StoredPeriod, f Filter) (Groups, error) {
	stored = distinctPeriods(stored)
	slices.SortStableFunc(stored, func(a, b StoredPeriod) int { return b.To.Compare(a.To) })
	began, allowed := time.Now(), maxCountsTime
	if f.Group != nil {
		allowed = maxSamplesTime
	}
	bounded, cancel := context.WithTimeout(ctx, allowed+lastBatchTime)
	defer cancel()

	var (
		sum      = period.Merge()
		warnings Warnings
		done     int
	)
	for batch := range slices.Chunk(stored[:min(len(stored), MaxPeriods)], periodBatch) {
		if ctx.Err() != nil || time.Since(began) > allowed {
			break
		}
		parts := []*period.Period{sum}
		for i, got := range loadAll(bounded, batch, f) {
			switch {
			case got.err != nil && !errors.Is(got.err, ErrNotFound):
				warnings.Add("The period that ended at %s is left out: %v", batch[i].To.UTC().Format(time.RFC3339), got.err)
			case got.value != nil:
				parts = append(parts, got.value)
			}
		}
		sum = period.Merge(parts...)
		done += len(batch)
	}
	groups := Groups{Period: sum, Warnings: warnings.List()}
	if done < len(stored) {
		groups.Warnings = append(groups.Warnings, fmt.Sprintf(
			"Only the newest %d periods are added up; those that ended by %s are left out. Narrow the time range, or choose a service or an instance.",
			done, stored[done].To.UTC().Format(time.RFC3339)))
		if f.From.Before(stored[done].To) {
			f.From = stored[done].To
		}
	}
	addUncovered(ctx, r, stored, f, &groups)
	return groups, ctx.Err()
}

func loadAll(ctx context.Context, batch []StoredPeriod, f Filter) []result[*period.Period] {
	results := make([]result[*period.Period], len(batch))
	var loading sync.WaitGroup
	for i, stored := range batch {
		loading.Go(func() {
			results[i].err = safe.Call(func() error {
				p, err := stored.Load(ctx, f.Group != nil)
				if err == nil && f.MatchesPeriod(p) {
					results[i].value = narrow(p, f.Group)
				}
				return err
			})
		})
	}
	loading.Wait()
	return results
}

// narrow returns one group of p in full, or with no key the counts of all.
func narrow(p *period.Period, key *string) *period.Period {
	part := &period.Period{From: p.From, To: p.To}
	for _, g := range p.Groups {
		if key == nil {
			g.Normal, g.Slow = nil, nil
		} else if g.Key != *key {
			continue
		}
		part.Groups = append(part.Groups, g)
	}
	return part
}

// distinctPeriods keeps one of each period, which falls back on its copies.
func distinctPeriods(stored []StoredPeriod) []StoredPeriod {
	var kept []StoredPeriod
	index := map[Position]int{}
	for _, p := range stored {
		identity := Position{Nanos(p.From), p.Instance}
		i, ok := index[identity]
		if !ok {
			index[identity] = len(kept)
			kept = append(kept, p)
			continue
		}
		first := kept[i].Load
		kept[i].Load = func(ctx context.Context, samples bool) (*period.Period, error) {
			if loaded, err := first(ctx, samples); err == nil {
				return loaded, nil
			}
			return p.Load(ctx, samples)
		}
	}
	return kept
}
