package store_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

func TestSearchStopsWithAWarningAndGoesOnFromThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // so that the limit on time plays no part
		search := func(cursor string) (page store.Page, opened int) {
			pager, err := store.NewPager(store.Query{Search: "step7End", Limit: 10, Cursor: cursor})
			storetest.Must(t, err)
			for n := 3000; n > 0; n-- {
				r := storetest.Report(n)
				if !pager.Offer(r.Summary, func() (*report.Report, error) { opened++; return r, nil }) {
					break
				}
			}
			return pager.Page(), opened
		}
		first, opened := search("")
		if opened != 2000 || len(first.Requests) != 0 || len(first.Warnings) != 1 || !strings.Contains(first.Warnings[0], "2026-03-01T12:16:41Z") {
			t.Errorf("opened %d for %+v", opened, first)
		}
		second, opened := search(first.Next)
		if opened != 1000 || !slices.Equal(storetest.Numbers(second.Requests), []int{7}) || second.Next != "" || len(second.Warnings) > 0 {
			t.Errorf("then opened %d for %+v", opened, second)
		}
	})
}

type periodList struct {
	store.Reader
	periods []store.StoredPeriod
}

func (l periodList) Periods(context.Context, store.Filter) ([]store.StoredPeriod, []string, error) {
	return l.periods, nil, nil
}

func TestSumOfPeriodsSaysWhatItLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var list []store.StoredPeriod
		for n := range store.MaxPeriods + 1 {
			p := storetest.Period("a", n, "g")
			list = append(list, store.StoredPeriod{From: p.From, To: p.To, Load: func(context.Context, bool) (*period.Period, error) {
				if n == 9 {
					return nil, errors.New("torn")
				}
				return p, nil
			}})
		}
		sum, err := store.GroupsOf(t.Context(), periodList{holding(t, nil), list}, store.Filter{})
		storetest.Must(t, err)
		if sum.Groups[0].SlowRequests != store.MaxPeriods-1 || !sum.From.Equal(list[1].From) ||
			len(sum.Warnings) != 2 || !strings.Contains(sum.Warnings[0], "torn") || !strings.Contains(sum.Warnings[1], "newest 2500") {
			t.Errorf("got %+v with warnings %q", sum.Period, sum.Warnings)
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(store.Position{Start: 5, ID: 7}.Cursor())
	f.Add("+000000000000001000000000000000A")
	f.Fuzz(func(t *testing.T, cursor string) {
		if pager, err := store.NewPager(store.Query{Cursor: cursor}); err == nil && cursor != "" && pager.Before.Cursor() != cursor {
			t.Errorf("took %q for %q", cursor, pager.Before.Cursor())
		}
	})
}
