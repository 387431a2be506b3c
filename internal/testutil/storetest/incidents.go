package storetest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

// Later is a time at which the requests of this package are long over.
var Later = Epoch.Add(24 * time.Hour)

// Named changes a report's name and its group.
func Named(name string) func(*report.Report) {
	return func(r *report.Report) { r.Name, r.Group = name, name }
}

// Caused changes a report's cause.
func Caused(cause string) func(*report.Report) { return func(r *report.Report) { r.Cause = cause } }

// Victim makes request 1, of GET /export, a report's culprit.
func Victim(r *report.Report) {
	r.WaitsFor, r.Culprit, r.CulpritID = "the pool orders-db", "GET /export in shop.writeCSV", ID(1)
	r.Verdict += ", held by " + r.Culprit
}

// Culprit makes a report that of [Victim]'s culprit.
func Culprit(r *report.Report) {
	r.Name, r.Group, r.Cause, r.HeldUp = "GET /export", "GET /export", "sleeping at export.go:31", 3
}

// Unsaved returns a count of requests like r.
func Unsaved(r *report.Report, requests int) []incident.Count {
	return []incident.Count{{Kind: incident.KindOf(r.Summary), First: r.Start, Last: r.Start.Add(r.Duration), Requests: requests}}
}

// Incidents returns the incidents of all pages of a query, which must give no warning.
func Incidents(t testing.TB, r store.Reader, q store.Query) (all []*incident.Incident) {
	t.Helper()
	for {
		page, err := store.Incidents(t.Context(), r, q, Later)
		if err != nil || len(page.Warnings) > 0 {
			t.Fatal(err, page.Warnings)
		}
		if all, q.Cursor = append(all, page.Incidents...), page.Next; page.Next == "" {
			return all
		}
	}
}

func testIncidents(t *testing.T, fill Fill) {
	query := func(r *report.Report) {
		r.Calls = []report.Call{{Kind: "sql", Target: "orders", What: "SELECT total FROM carts"}}
	}
	elsewhere := func(r *report.Report) { r.Instance = "other" }
	reports := []*report.Report{
		Report(1, Culprit), Report(2, Victim, query), Report(3, Victim, elsewhere), Report(4, Victim, Named("GET /cart")), Report(5, Caused("other")),
		Report(100), Report(101), Report(102, elsewhere),
	}
	r := fill(t, reports, []*period.Period{Period(Instance, 0), Period(Instance, 1), Period("other", 1)})
	for name, c := range map[string]struct {
		query store.Query
		want  []int // the requests of each
	}{
		"all":      {store.Query{}, []int{3, 4}},
		"instance": {store.Query{Filter: store.Filter{Instance: "other"}}, nil},
		"group":    {store.Query{Filter: store.Filter{Group: new("GET /cart")}}, []int{4}},
		"route":    {store.Query{Route: "get  /cart"}, []int{4}},
		"search":   {store.Query{Search: "WRITEcsv"}, []int{4}},
		"from":     {store.Query{Filter: store.Filter{From: Epoch.Add(102 * time.Second)}}, []int{3}},
		"to":       {store.Query{Filter: store.Filter{To: Epoch.Add(2 * time.Second)}}, []int{4}},
	} {
		var got []int
		for _, in := range Incidents(t, r, c.query) {
			got = append(got, in.Requests)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got incidents of %v requests, want %v", name, got, c.want)
		}
	}

	in, _, err := store.FindIncident(t.Context(), r, Incidents(t, r, store.Query{})[1].ID, store.Filter{}, Later)
	Must(t, err)
	if in.Culprit != reports[1].Culprit || in.CulpritID != ID(1) || in.Cause != reports[1].Cause || in.Ongoing || len(in.Instances) != 2 {
		t.Errorf("got %+v", in)
	}
	if _, _, err := store.FindIncident(t.Context(), r, "00000001000200030004", store.Filter{}, Later); !errors.Is(err, store.ErrNoIncident) {
		t.Errorf("an unknown id: %v", err)
	}
	for _, c := range []struct {
		query store.Query
		want  []int
	}{
		{store.Query{Incident: in, Limit: 1}, []int{4, 3, 2, 1}},
		{store.Query{Route: "/cart"}, []int{4}},
		{store.Query{Search: "writecsv"}, []int{4, 3, 2}},
		{store.Query{Search: "from CARTS"}, []int{2}},
		{store.Query{Search: TraceID(3)}, []int{3}},
	} {
		if got := Numbers(All(t, r, c.query)); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.query, got, c.want)
		}
	}
	for _, s := range All(t, r, store.Query{}) {
		if !slices.ContainsFunc(reports, func(r *report.Report) bool { return r.Summary == s }) {
			t.Errorf("listed %+v", s)
		}
	}
}

// testStorm gives a store that holds some fifty reports 3,000 like requests, of which 300 have one.
func testStorm(t *testing.T, s store.Store) {
	Save(t, s, Report(1, Culprit, InGroup("GET"), Lasting(time.Millisecond)))
	var id string
	for n := 2; n < 302; n++ {
		r := Report(n, Victim, Named(fmt.Sprint("GET /", n%2)), InGroup("GET"))
		Save(t, s, r)
		if n%10 == 0 {
			Must(t, s.SaveCounts(Unsaved(r, 90)))
		}
		if n == 10 {
			id = Incidents(t, s, store.Query{})[0].ID
			Save(t, s, Report(1000, Named(r.Name), InGroup("GET"), Caused("rare"), Lasting(time.Millisecond), func(rare *report.Report) { rare.Start = r.Start }))
		}
	}
	kept, incidents := Numbers(All(t, s, store.Query{})), Incidents(t, s, store.Query{})
	if len(kept) > 100 || !slices.Contains(kept, 1) || !slices.Contains(kept, 1000) {
		t.Errorf("kept %v", kept)
	}
	if in := incidents[0]; len(incidents) != 1 || in.Requests != 3001 || in.Saved != len(kept)-1 || in.ID != id || in.CulpritID != ID(1) {
		t.Errorf("%d incidents, the first %+v", len(incidents), in)
	}
}
