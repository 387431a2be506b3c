package store_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

func holding(t *testing.T, reports []*report.Report, periods ...*period.Period) store.Store {
	s := memory.New(64<<20, nil)
	storetest.Save(t, s, reports...)
	for _, p := range periods {
		storetest.Must(t, s.SavePeriod(p))
	}
	return s
}

func TestUnionCountsWhatIsSharedOnce(t *testing.T) {
	storetest.TestReader(t, func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader {
		return store.Union(store.Union(holding(t, reports[:4], periods[:2]...), holding(t, nil)), holding(t, reports[2:], periods[1:]...))
	})
}

// shortPages ends its pages early, as a reader does that has done enough work.
type shortPages struct{ store.Reader }

func (r shortPages) List(ctx context.Context, q store.Query) (store.Page, error) {
	q.Limit = min(q.Limit, 2)
	return r.Reader.List(ctx, q)
}

func TestUnionPagesWithoutGapOrRepeat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var parts [3][]*report.Report
	var want []int
	for n := 60; n > 0; n-- {
		want = append(want, n)
		for _, i := range random.Perm(3)[:1+random.IntN(2)] {
			parts[i] = append(parts[i], storetest.Report(n))
		}
	}
	union := store.Union(holding(t, parts[0]), shortPages{holding(t, parts[1])}, holding(t, parts[2]))
	for _, limit := range []int{1, 2, 3, 7, 60, 1000} {
		if got := storetest.Numbers(storetest.All(t, union, store.Query{Limit: limit})); !slices.Equal(got, want) {
			t.Errorf("in pages of %d: %v", limit, got)
		}
	}
}

func TestUnionPrefersTheFinalReport(t *testing.T) {
	union := store.Union(holding(t, []*report.Report{storetest.Report(1, storetest.Running)}), holding(t, []*report.Report{storetest.Report(1)}))
	all := storetest.All(t, union, store.Query{})
	loaded, err := union.Load(t.Context(), all[0])
	if len(all) != 1 || err != nil || loaded.State != report.Done {
		t.Errorf("listed %+v, loaded %+v, %v", all, loaded, err)
	}
}

// broken is a reader whose every method does the same wrong thing.
type broken func() error

func (b broken) List(context.Context, store.Query) (store.Page, error) { return store.Page{}, b() }
func (b broken) Find(context.Context, string) (store.Page, error)      { return store.Page{}, b() }
func (b broken) Groups(context.Context, store.Filter) (store.Groups, error) {
	return store.Groups{}, b()
}
func (b broken) Records(context.Context, store.Filter) (store.Records, error) {
	return store.Records{}, b()
}
func (b broken) Load(context.Context, report.Summary) (*report.Report, error) { return nil, b() }

func TestUnionTurnsABrokenReaderIntoAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		good := holding(t, []*report.Report{storetest.Report(1)}, storetest.Period(storetest.Instance, 0, "g"))
		for cause, bad := range map[string]broken{
			"unplugged":   func() error { return errors.New("unplugged") },
			"panic: oops": func() error { panic("oops") },
			"no answer":   func() error { <-t.Context().Done(); return nil },
		} {
			check := func(method string, found int, warnings []string, err error) {
				if err != nil || found != 1 || len(warnings) != 1 || !strings.Contains(warnings[0], cause) {
					t.Errorf("%s beside %q: found %d, warnings %q, error %v", method, cause, found, warnings, err)
				}
			}
			union := store.Union(bad, good)
			page, err := union.List(t.Context(), store.Query{Limit: 9})
			check("List", len(page.Requests), page.Warnings, err)
			page, err = union.Find(t.Context(), storetest.ID(1))
			check("Find", len(page.Requests), page.Warnings, err)
			sum, err := union.Groups(t.Context(), store.Filter{})
			check("Groups", len(sum.Groups), sum.Warnings, err)
			if _, err := union.Load(t.Context(), page.Requests[0]); err != nil {
				t.Errorf("Load beside %q: %v", cause, err)
			}
			if _, err := store.Union(bad, bad).List(t.Context(), store.Query{Limit: 9}); err == nil {
				t.Errorf("no error with only %q", cause)
			}
		}
	})
}

func TestUnionAddsTheSumOfAReaderThatCannotListPeriods(t *testing.T) {
	plain := struct{ store.Reader }{holding(t, nil, storetest.Period("a", 0, "g"))}
	sum, err := store.Union(plain, holding(t, nil, storetest.Period("a", 1, "g"))).Groups(t.Context(), store.Filter{})
	if err != nil || sum.Groups[0].Requests() != 20 {
		t.Errorf("got %+v, %v", sum.Period, err)
	}
}
