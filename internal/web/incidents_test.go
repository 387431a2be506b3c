package web_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

type incidentEntry struct {
	ID, Cause, Culprit string
	From, To           time.Time
	Ongoing            bool
	Requests, Saved    int
	Groups             []struct {
		Key      string
		Requests int
	}
}

type incidentList struct {
	Incidents []incidentEntry
	Next      string
}

func storm(t *testing.T) (c client, id string) {
	config := webtest.Shop(t)
	webtest.Storm(t, &config)
	c = serve(t, web.New(config), "/profiles")
	return c, decode[incidentList](c.get("/incidents?format=json")).Incidents[0].ID
}

func TestIncidentsAreListedAndPaged(t *testing.T) {
	c, _ := storm(t)
	first := decode[incidentList](c.get("/incidents?format=json&limit=1"))
	in := first.Incidents[0]
	if !in.Ongoing || in.Culprit != webtest.StormCulprit || in.Requests != 3000 || in.Saved != 61 ||
		fmt.Sprint(in.Groups) != "[{GET 3000}]" || in.To.Sub(in.From) != 55*time.Second || !strings.Contains(in.Cause, "orders.go:88") {
		t.Errorf("the storm is %+v", in)
	}
	rest := decode[incidentList](c.get("/incidents?format=json&cursor=" + first.Next))
	if len(rest.Incidents) != 1 || rest.Next != "" || rest.Incidents[0].Ongoing || rest.Incidents[0].Requests != webtest.IncidentSize {
		t.Errorf("the rest are %+v", rest)
	}
	c.get("/incidents?format=json&service=none").want(http.StatusOK, `{"incidents":[],"next":""}`)

	sentence := "Since 03:37:00 UTC, still going: 2,999 requests on 2 routes waited for a database/sql connection. The culprit is GET /export in shop.writeCSV.\n"
	for _, path := range []string{"/", "/incidents"} {
		a := c.get(path).want(http.StatusOK, "61 of 3,000 saved", "requests/"+webtest.ExportID, "incidents/"+in.ID, "100 requests on 2 routes waited for a mutex.")
		if line := strings.SplitAfter(a.body, "\n")[0]; line != sentence {
			t.Errorf("%s begins %q", path, line)
		}
	}
}

func TestAnIncidentHasAProfileAndExamples(t *testing.T) {
	c, id := storm(t)
	got := decode[struct {
		incidentEntry
		Total    time.Duration
		Examples []entry
		Notes    []string
	}](c.get("/incidents/" + strings.ToUpper(id) + "?format=json"))
	if got.ID != id || got.Requests != 3000 || got.Total != 115*time.Second || !strings.Contains(got.Notes[0], "61 of the incident's 3,000") {
		t.Errorf("got %+v", got)
	}
	if e := got.Examples; e[0].ID != webtest.ExportID || e[1].Name == e[2].Name {
		t.Errorf("want the culprit and then each route: %+v", e)
	}
	for _, name := range format.Names() {
		f, _ := format.Lookup(name)
		if a := c.get("/incidents/" + id + "?format=" + name).want(http.StatusOK); a.body == "" || a.header.Get("Content-Type") != f.ContentType {
			t.Errorf("%s: %d bytes, %v", name, len(a.body), a.header)
		}
	}
	for _, name := range []string{"text", "svg", "html"} {
		c.get("/incidents/"+id+"?format="+name).want(http.StatusOK, "2,999 requests", "shop.writeCSV", "shop.saveOrder")
	}
	for query, want := range map[string]int{"": 61, "&route=/basket": 20, "&min=2s": 1} {
		if got := decode[list](c.get("/?format=json&incident=" + id + query)); len(got.Requests) != want {
			t.Errorf("%q: %d requests, want %d", query, len(got.Requests), want)
		}
	}
	for _, path := range []string{"/incidents/nonsense", "/incidents/" + strings.Repeat("0", 20), "/?incident=nonsense"} {
		c.get(path).want(http.StatusNotFound, "There is no incident")
	}
}

func TestGroupsHaveQuantilesWhereTheyAreKnown(t *testing.T) {
	config, s := webtest.Config()
	timed := period.Group{Key: "timed", NormalRequests: 97, SlowRequests: 3}
	timed.Durations.Add(period.Bucket(20*time.Millisecond), 97)
	timed.Durations.Add(period.Bucket(3*time.Second), 3)
	if err := s.SavePeriod(&period.Period{From: webtest.Start, To: webtest.Start.Add(time.Minute), Groups: []period.Group{{Key: "old", NormalRequests: 5}, timed}}); err != nil {
		t.Fatal(err)
	}
	c := serve(t, web.New(config), "/profiles")
	groups := decode[struct{ Groups []map[string]any }](c.get("/groups?format=json")).Groups
	for name, want := range map[string]float64{"p50_ms": 20, "p99_ms": 3000} {
		if got, _ := groups[0][name].(float64); math.Abs(got/want-1) > 0.1 || groups[1][name] != nil {
			t.Errorf("%s in %v, want %v in the first only", name, groups, want)
		}
	}
}
