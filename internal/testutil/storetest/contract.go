package storetest

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

// Fill returns a reader that holds the reports and periods.
type Fill func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader

// TestReader checks what every [store.Reader] promises.
func TestReader(t *testing.T, fill Fill) {
	reports := []*report.Report{
		Report(3, InGroup("")),
		Report(1),
		Report(2, Lasting(5*time.Second), func(r *report.Report) { r.TraceID, r.Service, r.Instance = TraceID(1), "billing", "other" }),
		Report(5, InGroup("../<b>\x00é"), func(r *report.Report) { r.TraceID, r.Build = "", "v2" }),
		Report(4, func(r *report.Report) { r.Start, r.Name = Epoch.Add(3*time.Second), "Checkout" }),
		Report(6, InGroup(strings.Repeat("long ", 2000)), func(r *report.Report) { r.Verdict = "the GC paused it" }),
	}
	billing := Period("other", 1, "a")
	billing.Service, billing.Build = "billing", "v2"
	r := fill(t, reports, []*period.Period{Period(Instance, 0, "", "a"), Period(Instance, 1, "a"), billing})

	t.Run("List", func(t *testing.T) { testList(t, r) })
	t.Run("Find", func(t *testing.T) { testFind(t, r) })
	t.Run("Groups", func(t *testing.T) { testGroups(t, r) })
	t.Run("Load", func(t *testing.T) {
		for _, s := range All(t, r, store.Query{}) {
			saved := reports[slices.IndexFunc(reports, func(r *report.Report) bool { return r.ID == s.ID })]
			loaded, err := r.Load(t.Context(), s)
			Must(t, err)
			Must(t, reporttest.Check(loaded))
			if s != saved.Summary || loaded.Summary != s || !reflect.DeepEqual(loaded.Critical, saved.Critical) {
				t.Errorf("saved %+v\nlisted %+v\nloaded %+v", saved, s, loaded)
			}
		}
		if _, err := r.Load(t.Context(), Report(99).Summary); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("loading a request that is not there: %v", err)
		}
	})
	t.Run("Incidents", func(t *testing.T) { testIncidents(t, fill) })
}

func testList(t *testing.T, r store.Reader) {
	second := func(n time.Duration) time.Time { return Epoch.Add(n * time.Second) }
	for name, c := range map[string]struct {
		query store.Query
		want  []int
	}{
		"all":         {store.Query{}, []int{6, 5, 4, 3, 2, 1}},
		"group":       {store.Query{Filter: store.Filter{Group: new("GET /orders/{id}")}}, []int{4, 2, 1}},
		"empty group": {store.Query{Filter: store.Filter{Group: new("")}}, []int{3}},
		"service":     {store.Query{Filter: store.Filter{Service: "billing"}}, []int{2}},
		"instance":    {store.Query{Filter: store.Filter{Instance: "other"}}, []int{2}},
		"build":       {store.Query{Filter: store.Filter{Build: "v2"}}, []int{5}},
		"range":       {store.Query{Filter: store.Filter{From: second(2), To: second(5)}}, []int{4, 3, 2}},
		"wide range":  {store.Query{Filter: store.Filter{From: Epoch.AddDate(-999, 0, 0), To: Epoch.AddDate(999, 0, 0)}}, []int{6, 5, 4, 3, 2, 1}},
		"min":         {store.Query{Min: 5 * time.Second}, []int{2}},
		"name":        {store.Query{Search: "CHECKOUT"}, []int{4}},
		"verdict":     {store.Query{Search: "gc paused"}, []int{6}},
		"function":    {store.Query{Search: "STEP3end"}, []int{3}},
		"no match":    {store.Query{Search: "nowhere"}, nil},
	} {
		for _, c.query.Limit = range []int{1, 2, 100} {
			if got := Numbers(All(t, r, c.query)); !slices.Equal(got, c.want) {
				t.Errorf("%s, in pages of %d: got %v, want %v", name, c.query.Limit, got, c.want)
			}
		}
	}
	if page, err := r.List(t.Context(), store.Query{Limit: 6}); err != nil || page.Next != "" || len(page.Warnings) > 0 {
		t.Errorf("a page that holds all: next %q, warnings %q, error %v", page.Next, page.Warnings, err)
	}
	if _, err := r.List(t.Context(), store.Query{Limit: 1, Cursor: "x"}); !errors.Is(err, store.ErrBadCursor) {
		t.Errorf("a bad cursor: %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.List(ended, store.Query{Limit: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context ended: %v", err)
	}
}

func testFind(t *testing.T, r store.Reader) {
	for id, want := range map[string][]int{
		ID(5): {5}, TraceID(3): {3}, TraceID(6): {6}, TraceID(1): {2, 1}, ID(99): nil, TraceID(99): nil, "": nil, "../x": nil,
	} {
		page, err := r.Find(t.Context(), id)
		Must(t, err)
		if got := Numbers(page.Requests); !slices.Equal(got, want) || len(page.Warnings) > 0 {
			t.Errorf("Find(%q) = %v with warnings %q, want %v", id, got, page.Warnings, want)
		}
	}
}

func testGroups(t *testing.T, r store.Reader) {
	counts, err := r.Groups(t.Context(), store.Filter{})
	Must(t, err)
	if g := counts.Groups; len(g) != 2 || g[0].Requests() != 10 || g[1].Requests() != 30 || len(g[1].Slow) > 0 || len(counts.Warnings) > 0 {
		t.Errorf("counts: %+v, with warnings %q", g, counts.Warnings)
	}
	minute := Epoch.Add(time.Minute)
	for name, c := range map[string]struct {
		filter  store.Filter
		periods int64
	}{
		"all":      {store.Filter{}, 3},
		"from":     {store.Filter{From: minute}, 2},
		"to":       {store.Filter{To: minute}, 1},
		"inside":   {store.Filter{From: minute.Add(time.Second), To: minute.Add(2 * time.Second)}, 2},
		"service":  {store.Filter{Service: "shop"}, 2},
		"instance": {store.Filter{Instance: "other"}, 1},
		"build":    {store.Filter{Build: "v2"}, 1},
	} {
		c.filter.Group = new("a")
		sum, err := r.Groups(t.Context(), c.filter)
		Must(t, err)
		if g := sum.Groups; len(g) != 1 || g[0].SlowRequests != c.periods || g[0].All().Total() != c.periods*int64(1090*time.Millisecond) {
			t.Errorf("%s: got %+v, want the sum of %d periods", name, g, c.periods)
		}
	}
}

// TestStore checks what every [store.Store] promises. Open returns an empty one for Instance.
func TestStore(t *testing.T, open func(t *testing.T, maxBytes int64) store.Store) {
	const roomy, tight = 64 << 20, 100 << 10
	TestReader(t, func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader {
		s := open(t, roomy)
		Save(t, s, reports...)
		for _, p := range periods {
			Must(t, s.SavePeriod(p))
		}
		return s
	})
	t.Run("a final report replaces its partial one", func(t *testing.T) {
		s := open(t, roomy)
		earlier := func(r *report.Report) { r.Start = r.Start.Add(-time.Hour) }
		Save(t, s, Report(1, Running), Report(1, Running), Report(2, Running, InGroup("provisional")), Report(3, Running, earlier))
		for _, state := range []report.Progress{report.InProgress, report.Done} {
			all := All(t, s, store.Query{})
			if len(all) != 3 || slices.ContainsFunc(all, func(s report.Summary) bool { return s.State != state }) {
				t.Errorf("want three that are %s, got %+v", state, all)
			}
			Save(t, s, Report(1), Report(2), Report(3))
		}
	})
	t.Run("only a partial report is discarded", func(t *testing.T) {
		s := open(t, roomy)
		Save(t, s, Report(1, Running), Report(2, Running), Report(2))
		for _, id := range []string{ID(1), ID(2), ID(3), ""} {
			s.Discard(id)
		}
		if got := Numbers(All(t, s, store.Query{})); !slices.Equal(got, []int{2}) {
			t.Errorf("left %v", got)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		if open(t, roomy).SaveReport(Report(1, func(r *report.Report) { r.ID = "../../../../x/yz" })) == nil {
			t.Error("saved a report whose id is a path")
		}
		if open(t, 100).SaveReport(Report(1)) == nil {
			t.Error("saved a report that exceeds the limit")
		}
	})
	t.Run("a noisy group evicts only itself and slow clients", func(t *testing.T) {
		s := open(t, tight)
		Must(t, s.SavePeriod(Period(Instance, 0, "a")))
		Save(t, s, Report(1, InGroup("rare")), Report(2, Lasting(time.Minute)), Report(3, InGroup("upload"), func(r *report.Report) { r.ClientSlow = true }))
		for n := 4; n <= 120; n++ {
			Save(t, s, Report(n))
		}
		kept := Numbers(All(t, s, store.Query{}))
		if len(kept) < 20 || len(kept) > 100 || !slices.Equal(kept[:3], []int{120, 119, 118}) || !slices.Equal(kept[len(kept)-2:], []int{2, 1}) || slices.Contains(kept, 3) {
			t.Errorf("kept %v", kept)
		}
		if sum, err := s.Groups(t.Context(), store.Filter{}); err != nil || sum.Group("a").Requests() != 10 {
			t.Errorf("the period was evicted (%v)", err)
		}
	})
	t.Run("groups show the requests that no period covers", func(t *testing.T) { testGroupsAfterAKill(t, open(t, roomy)) })
	t.Run("a storm is counted whole, and evicts no rare cause or culprit", func(t *testing.T) { testStorm(t, open(t, tight)) })
	t.Run("what was uploaded is evicted first", func(t *testing.T) { testSpool(t, open(t, tight)) })
}

func testGroupsAfterAKill(t *testing.T, s store.Store) {
	const key = "GET /orders/{id}"
	last := Period(Instance, 0, key)
	last.Groups[0].Durations.Add(period.Bucket(time.Millisecond), 10)
	Must(t, s.SavePeriod(last))
	Save(t, s, Report(1), Report(70), Report(71), Report(72, Running), Report(73, InGroup("new")))
	Must(t, s.SaveCounts(Unsaved(Report(74), 4)))
	open := Period(Instance, 1, key)
	for _, c := range []struct {
		open   *period.Period
		filter store.Filter
		slow   int64
	}{
		{new(period.Period), store.Filter{}, 1 + 2 + 4},
		{new(period.Period), store.Filter{From: Epoch.Add(73 * time.Second)}, 4},
		{open, store.Filter{}, 2},
	} {
		for _, c.filter.Group = range []*string{nil, new(key)} {
			sum, err := store.GroupsWith(t.Context(), s, c.open, c.filter)
			Must(t, err)
			g := sum.Group(key)
			total := time.Duration(period.Profile(g.Slow).Total())
			if g.SlowRequests != c.slow || c.filter.Group != nil && c.filter.From.IsZero() && total != time.Duration(c.slow)*time.Second {
				t.Errorf("%+v: %d slow requests of %v, want %d", c.filter, g.SlowRequests, total, c.slow)
			}
			if p99, _ := g.Durations.Quantile(0.99); p99 > 2*time.Millisecond {
				t.Errorf("slow requests alone have moved the p99 to %v", p99)
			}
		}
	}
}

func testSpool(t *testing.T, s store.Store) {
	spool := s.(store.Spool)
	unsent := func(limit int, closing bool) []store.Upload {
		uploads, err := spool.Unsent(t.Context(), limit, closing)
		Must(t, err)
		return uploads
	}
	Save(t, s, Report(1), Report(2), Report(3, Running))
	if open, closing := unsent(9, false), unsent(9, true); len(open) != 2 || len(closing) != 3 {
		t.Fatalf("%d uploads, and %d when closing", len(open), len(closing))
	}
	partial := unsent(1, true)[0]
	Save(t, s, Report(3))
	if _, err := partial.Read(); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("reading an upload that was replaced: %v", err)
	}
	Must(t, partial.Sent())
	for n := 4; n <= 120; n++ {
		Save(t, s, Report(n))
		Must(t, unsent(1, false)[0].Sent())
	}
	if kept := Numbers(All(t, s, store.Query{})); len(kept) > 100 || !slices.Equal(kept[len(kept)-3:], []int{3, 2, 1}) || len(unsent(9, false)) != 3 {
		t.Errorf("kept %v, of which %d are unsent", kept, len(unsent(9, false)))
	}
}
