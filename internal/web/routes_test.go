package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

func TestListPagesThroughEveryRequestOnce(t *testing.T) {
	c := shop(t)
	if first := decode[list](c.get("/?format=json")); len(first.Requests) != 100 || first.Next == "" {
		t.Errorf("by default, %d requests and the cursor %q", len(first.Requests), first.Next)
	}
	seen, last, cursor := map[string]bool{}, time.Now(), ""
	for {
		page := decode[list](c.get("/?format=json&limit=25&cursor=" + url.QueryEscape(cursor)))
		for _, e := range page.Requests {
			start, err := time.Parse(time.RFC3339, e.Start)
			if err != nil || start.After(last) || seen[e.ID] {
				t.Fatalf("%+v after %v: %v", e, last, err)
			}
			seen[e.ID], last = true, start
		}
		if cursor = page.Next; cursor == "" {
			break
		}
	}
	if len(seen) != webtest.Saved {
		t.Errorf("%d requests, want %d", len(seen), webtest.Saved)
	}
}

func TestListFilters(t *testing.T) {
	c := shop(t)
	for query, want := range map[string]int{
		"group=POST+/checkout":         13,
		"group=":                       0,
		"route=/cart":                  50,
		"route=GET+/stock/{id}&min=4s": 13,
		"min=6s":                       1,
		"service=stock":                1,
		"instance=stock-55c1-1&from=&to=&min=&build=": 1,
		"build=v1.4.2":                          4,
		"q=SENDMAIL":                            1,
		"q=" + strings.ToUpper(webtest.TraceID): 2,
		"to=2026-03-14T03:07:00Z":               2,
		"to=2026-03-14T05:07:00+02:00":          2, // with its plus sign not escaped
		fmt.Sprint("to=", webtest.Start.Unix()): 2,
		"from=2026-03-14":                       webtest.Saved,
		"from=15m":                              0,
	} {
		if got := decode[list](c.get("/?format=JSON&limit=1000&" + query)); len(got.Requests) != want {
			t.Errorf("%s: %d requests, want %d", query, len(got.Requests), want)
		}
	}
	c.get("/?format=json&from=15m").want(http.StatusOK, `"requests":[]`, `"next":""`)
}

func TestBadValuesNameTheirParameter(t *testing.T) {
	c := shop(t)
	for _, path := range []string{
		"/?limit=0", "/?limit=1001", "/?limit=ten", "/?min=fast", "/?min=-1s", "/?from=soonish", "/?to=2026-13-45",
		"/?to=2026-01-01&from=2026-02-01", "/?cursor=zzz", "/?format=svg", "/?format=xml", "/?group=%zz",
		"/live?min=x", "/?from=5", "/incidents?cursor=zzz", "/incidents?limit=0", "/incidents?format=svg", "/status?format=pprof", "/groups?set=fast", "/groups?from=x", "/groups?format=pprof",
		checkoutPath + "?view=side", checkoutPath + "?format=xml", checkoutPath + "?format=svg&width=1",
		checkoutGroup + "&set=fast", checkoutGroup + "&base_build=v1.4.2", checkoutGroup + "&set=diff&format=ssdump2",
	} {
		name, _, _ := strings.Cut(path[strings.LastIndexAny(path, "?&")+1:], "=")
		if a := c.get(path).want(http.StatusBadRequest, "parameter "+name+"="); a.header.Get("X-Go-Pprof") != "1" || a.header.Get("Content-Disposition") != "" {
			t.Errorf("%s: headers %v", path, a.header)
		}
	}
	c.get("/?format=json&limit=0").want(http.StatusBadRequest, `{"error":"Bad parameter limit=`)
	r, _ := http.NewRequest(http.MethodDelete, c.base+checkoutPath, nil)
	c.send(http.DefaultClient, r).want(http.StatusMethodNotAllowed)
}

func TestRequestByAnySpellingOfItsIds(t *testing.T) {
	c := shop(t)
	want := entry{
		ID: webtest.CheckoutID, TraceID: webtest.TraceID, Name: webtest.Checkout, Group: webtest.Checkout, Status: "504",
		Start: "2026-03-14T03:07:00Z", DurationMS: 10000, State: "done",
		Verdict: "6 s of 10 s waiting for a database/sql connection at orders.go:88",
	}
	traceparent := "00-" + webtest.TraceID + "-00f067aa0ba902b7-01"
	for _, id := range []string{
		webtest.CheckoutID, strings.ToUpper(webtest.CheckoutID), webtest.TraceID, strings.ToUpper(traceparent),
		"traceparent: " + traceparent, `"` + webtest.TraceID + "\"\r\n", "4bf92f35-77b3-4da6-a3ce-929d0e0e4736",
	} {
		got := decode[struct {
			entry
			Related []entry
		}](c.get("/requests/" + url.PathEscape(id) + "?format=json"))
		if got.entry != want || len(got.Related) != 1 || got.Related[0].ID != webtest.BackendID {
			t.Errorf("%q gave %+v", id, got)
		}
	}
	c.get("/requests/"+webtest.TraceID).want(http.StatusOK, want.Verdict, "requests/"+webtest.BackendID)
	c.get("/requests/0123456789abcdef").want(http.StatusNotFound, "faster than its threshold", "another replica", "retention")
	c.get("/requests/..%2F..%2Fetc").want(http.StatusNotFound, "16 hex digits")
}

func TestEveryFormatOfEveryKindOfProfile(t *testing.T) {
	c := shop(t)
	for _, path := range []string{checkoutPath + "?", checkoutGroup + "&", "/groups?key=" + url.QueryEscape(webtest.Hostile) + "&", "/files/1?"} {
		for _, name := range format.Names() {
			f, _ := format.Lookup(name)
			a := c.get(path + "format=" + name).want(http.StatusOK)
			if a.body == "" || a.header.Get("Content-Type") != f.ContentType || strings.ContainsAny(a.header.Get("Content-Disposition"), "<>'/\\") {
				t.Errorf("%s as %s: %d bytes, %v", path, name, len(a.body), a.header)
			}
		}
	}
	c.get(checkoutPath+"?format=svg&width=640&title=Night+shift").want(http.StatusOK, `width="640"`, "Night shift")
	c.get("/files/2").want(http.StatusNotFound)
	c.get("/").want(http.StatusOK, "files/1", "bench.folded")
}

func TestViewsAndSetsAddUp(t *testing.T) {
	c := shop(t)
	for path, want := range map[string]time.Duration{
		checkoutPath + "?view=":                      10 * time.Second,
		checkoutPath + "?view=handler":               10 * time.Second,
		checkoutPath + "?view=ALL":                   14 * time.Second,
		checkoutGroup:                                22 * time.Second,
		checkoutGroup + "&set=all":                   122 * time.Second,
		checkoutGroup + "&build=v1.4.2":              4 * time.Second,
		checkoutGroup + "&from=2026-03-14T03:13:00Z": 18 * time.Second,
	} {
		p, err := profile.ParseData([]byte(c.get(path + "&format=pprof").want(http.StatusOK).body))
		if err != nil {
			t.Fatal(path, err)
		}
		wall, err := p.SampleIndexByName("wall")
		if err != nil {
			t.Fatal(path, err)
		}
		var total time.Duration
		for _, s := range p.Sample {
			total += time.Duration(s.Value[wall])
			if group := s.Label["group"]; len(group) != 1 || group[0] != webtest.Checkout {
				t.Errorf("%s: a sample of the group %q", path, group)
			}
		}
		if total != want {
			t.Errorf("%s adds up to %v, want %v", path, total, want)
		}
	}
}

func TestComparisonsAreScaledPerRequest(t *testing.T) {
	c := shop(t)
	type comparison struct {
		Total time.Duration
		Base  struct{ Total time.Duration }
		Notes []string
	}
	for range 2 { // scaling must leave the store's samples alone
		diff := decode[comparison](c.get(checkoutGroup + "&set=diff&format=json"))
		if diff.Total != 2200*time.Millisecond || diff.Base.Total != 50*time.Millisecond || !strings.Contains(diff.Notes[0], "100 samples") {
			t.Errorf("slow against normal: %+v", diff)
		}
	}
	builds := decode[comparison](c.get(checkoutGroup + "&build=v1.5.0&base_build=v1.4.2&format=json"))
	if builds.Total != 3*time.Second || builds.Base.Total != time.Second {
		t.Errorf("build against build: %+v", builds)
	}
	c.get(checkoutGroup+"&build=v1.5.0&base_build=v9").want(http.StatusNotFound, `"v9"`)
	c.get("/groups?key=GET+/stock/{id}&set=diff").want(http.StatusOK, "No normal request is on record")
	c.get("/groups?key=none").want(http.StatusNotFound, "/groups lists the keys")
}

func TestOtherClientsGetPlainText(t *testing.T) {
	c := shop(t)
	for path, parts := range map[string][]string{
		"/?limit=1000": {"incident: 100 requests", webtest.CheckoutID + "  " + webtest.TraceID, "interrupted", `\x1b[2J`},
		"/?limit=1":    {"cursor="},
		"/live":        {"GET /export", "running", "GET /health"},
		"/groups":      {"2010", "waiting for a database/sql connection", `;\n\x1b`},
		"/status":      {"another flight recorder", "dropped_captures", "5242880"},
	} {
		a := c.get(path).want(http.StatusOK, parts...)
		if !strings.HasPrefix(a.header.Get("Content-Type"), "text/plain") || strings.Contains(a.body, "\x1b") {
			t.Errorf("%s is %s: %q", path, a.header.Get("Content-Type"), a.body)
		}
	}
}

func TestLiveGroupsAndStatusAsJSON(t *testing.T) {
	c := shop(t)
	if live := decode[list](c.get("/live?format=json")).Requests; len(live) != 2 || live[0].Name != "GET /export" || live[0].State != "running" {
		t.Errorf("running: %+v", live)
	}
	c.get("/groups?format=json").want(http.StatusOK, `{"key":"POST /checkout","requests":2010,"slow_requests":10,"causes":[{"cause":"waiting for a`)
	c.get("/status?format=json").want(http.StatusOK, `"dropped_captures":3`, `"timeline":{"on":false,"why":"another`)
}

func TestOnlyAStoreIsRequired(t *testing.T) {
	_, store := webtest.Config()
	c := serve(t, web.New(web.Config{Store: store}), "/profiles")
	for _, path := range []string{"/", "/incidents", "/live", "/groups", "/status"} {
		for _, format := range []string{"text", "json", "html"} {
			c.get(path + "?format=" + format).want(http.StatusOK)
		}
	}
}

func TestOneLookupEndsAtTheCalleesCulprit(t *testing.T) {
	c := shop(t)
	path := "/requests/" + webtest.TraceID
	got := decode[struct {
		Calls []struct {
			Kind    string
			Callees []struct{ Service, Verdict, Culprit string }
		}
	}](c.get(path + "?format=json"))
	if want := "[{grpc [{stock 2.9 s of 2.9 s waiting for a mutex at stock.go:17 stock.recount}]} {sql []}]"; fmt.Sprint(got.Calls) != want {
		t.Errorf("calls are %v, want %s", got.Calls, want)
	}
	for _, format := range []string{"text", "html"} {
		c.get(path+"?format="+format).want(http.StatusOK, "waiting for a mutex at stock.go:17", "probably ", "stock.recount", "held 8 units of the orders pool for 5 s")
	}
	c.get("/requests/"+webtest.BackendID).want(http.StatusOK, "12 requests", "Also in this trace: requests/"+webtest.CheckoutID)
}

func TestTheListSaysWhenSavingFails(t *testing.T) {
	config, _ := webtest.Config()
	c := serve(t, web.New(config), "/profiles")
	config.Stats.SetSource(stats.DiskSource, false, "no space left on device")
	for _, format := range []string{"text", "json", "html"} {
		c.get("/?format="+format).want(http.StatusOK, "not being saved", "no space left on device")
		c.get("/status?format="+format).want(http.StatusOK, "Degraded", "make room")
	}
	c.get("/status?format=json").want(http.StatusOK, `"health":"degraded"`)
	config.Stats.SetSource(stats.DiskSource, true, "")
	c.get("/status?format=json").want(http.StatusOK, `"health":"ok","summary":"Healthy`)
}

func TestThePagesLinesAreInTheApplicationsPackages(t *testing.T) {
	config, s := webtest.Config()
	frames := report.Stack{{Func: "example.com/shop.orders", File: "orders.go", Line: 88}, {Func: "example.com/kit.retry", File: "retry.go", Line: 5}}
	if err := s.SaveReport(webtest.Simple(webtest.CheckoutID, "GET /a", 0, time.Second, "waiting", frames)); err != nil {
		t.Fatal(err)
	}
	for app, want := range map[string]string{"example.com": "example.com/kit.retry", "example.com/shop": "example.com/shop.orders"} {
		config.App = []string{app}
		serve(t, web.New(config), "/profiles").get(checkoutPath, asBrowser...).want(http.StatusOK, `data-find="`+want+`"`)
	}
}
