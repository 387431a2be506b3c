package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

func (b *tab) setFilter(name, value string) {
	b.t.Helper()
	if b.count(".refine[open]") == 0 {
		b.click("summary", "Filter")
	}
	b.submit(".refine input[name="+name+"]", value)
}

func TestFiltersFollowTheReader(t *testing.T) {
	b := shopTab(t)
	b.open("/profiles/")
	b.setFilter("service", "shop")
	b.setFilter("min", "2s")
	kept := func(after string) {
		t.Helper()
		if url := b.url(); !strings.Contains(url, "service=shop") || !strings.Contains(url, "min=2s") {
			t.Fatalf("%s led to %s", after, url)
		}
	}
	b.submit("#lookup", "saveOrder")
	kept("a search")
	b.wantCount("#requests a.row", 1)
	for _, link := range [][2]string{
		{"#scatter circle", ""}, {"#culprit a", ""}, {"#related a", ""}, {"#facts a[href*=groups]", ""}, {"#sets a", "All"},
		{"nav a", "Status"}, {"nav a", "Running"}, {"nav a", "Groups"}, {"nav a", "Slow requests"}, {"#requests a.row", ""},
	} {
		b.follow(link[0], link[1])
		kept(link[0] + " " + link[1])
	}
	b.submit("#lookup", webtest.TraceID)
	kept("looking up an id")
}

func TestFiltersApplyToRunningRequests(t *testing.T) {
	b := shopTab(t)
	for query, want := range map[string]int{
		"service=shop&build=v1.5.0&min=40s&q=EXPORT": 1, "from=15m": 1, "route=/export": 1,
		"service=stock": 0, "instance=other": 0, "build=v1.4.2": 0, "min=1m": 0, "to=2026-03-14": 0, "q=checkout": 0, "group=GET+/cart": 0, "route=/cart": 0,
	} {
		for path, rows := range map[string]string{"/profiles/?": "#hanging", "/profiles/live?": "#requests"} {
			if b.open(path + query); b.count(rows+` a[href*="0000a1"]`) != want {
				t.Errorf("%s%s: want the export %d times", path, query, want)
			}
		}
	}
}

func TestABadFilterGetsAMessageAndTheRestIsKept(t *testing.T) {
	b := shopTab(t)
	for _, c := range []struct{ page, name, typed, message, rest string }{
		{"/profiles/?service=stock", "from", "5", "5m for 5 minutes ago", "/stock.Stock/Reserve"},
		{"/profiles/?service=stock&to=2026-04-01", "from", "2026-05-01", "later than", "/stock.Stock/Reserve"},
		{"/profiles/live?service=shop", "min", "5", "needs a unit", "GET /export"},
		{"/profiles/groups?service=shop", "to", "03/04/2026", "year-month-day", webtest.Checkout},
		{checkoutGroup + "&service=shop&set=all", "from", "yesterday", "not a time", "all took 122 s"},
	} {
		b.open(c.page)
		b.setFilter(c.name, c.typed)
		b.wantText("#"+c.name+"-mistake", c.message)
		b.wantText("main", c.rest)
		b.wantCount(fmt.Sprintf(".refine[open] input[name=%s][value=%q][aria-invalid]", c.name, c.typed), 1)
		b.wantCount(".refine input[name=service][value^=s]", 1)
		b.setFilter(c.name, "0")
		b.wantCount(".mistake", 0)
	}
}

func TestAFoldedRowMarksUnfinishedRequests(t *testing.T) {
	c, store := webtest.Config()
	for i, state := range []report.Progress{report.Done, report.InProgress, report.InProgress, report.Interrupted} {
		r := webtest.Simple(fmt.Sprintf("%016x", i+1), "GET /a", 0, time.Duration(9-i)*time.Second, "sleeping", report.Stack{{Func: "main.f"}})
		r.State = state
		if err := store.SaveReport(r); err != nil {
			t.Fatal(err)
		}
	}
	b := newTab(t, serve(t, web.New(c)))
	b.open("/profiles/")
	b.wantText("#requests summary", "4 requests", "2 running", "1 interrupted")
}

func TestOnlyAFaultIsRed(t *testing.T) {
	c, _ := webtest.Config()
	c.Stats.Counter("dropped_log_lines", "").Add(900)
	c.Stats.SetSource("native", false, "Config.Native is not set")
	b := newTab(t, serve(t, web.New(c)))
	b.open("/profiles/status")
	b.wantText("#health", "Healthy")
	b.wantCount(".alarming, .bad, .degraded", 0)

	c.Stats.SetSource(stats.DiskSource, false, "read-only file system")
	b.checkLooks("unsaved", "/profiles/")
	b.wantText("#unsaved", "not being saved", "read-only file system")
	b.wantText("#requests", "Saving fails")
	b.follow("#unsaved a", "")
	b.wantText(".degraded #health", "Degraded", "Config.Dir")
	b.wantCount(".bad", 1)
}
