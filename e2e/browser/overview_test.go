package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

func TestOneSearchBoxFindsIdsAndFunctions(t *testing.T) {
	b := shopTab(t)
	for _, id := range []string{"00-" + strings.ToUpper(webtest.TraceID) + "-00f067aa0ba902b7-01", " " + webtest.CheckoutID} {
		b.open("/")
		b.submit("#lookup", id)
		b.wantText("h1", webtest.Checkout+" 10 s")
	}
	b.submit("#lookup", "sendmail")
	b.wantCount("#requests a.row", 1)
	b.submit("#lookup", "nothing like it")
	b.wantText("#requests", "No saved request matches", "drop a filter")
	b.submit("#lookup", "0123456789abcdef")
	b.wantText(".problem", "404", "faster than its threshold", "another replica")
}

func TestOneIncidentIsOneRow(t *testing.T) {
	b := shopTab(t)
	b.open("/profiles/")
	b.wantText("#hanging", "GET /export", "42 s")
	b.wantCount("#hanging a.row", 1)
	b.wantText("#groups", "POST /checkout 2,010", "13× waiting for a database/sql connection")
	b.wantCount(".folded", 1)
	b.wantText(".folded summary", "100 requests", "up to 5 s", "1 other route", "waiting for a mutex at stock.go:17")

	visible := `[...document.querySelectorAll("#requests a.row")].filter(e => e.checkVisibility()).length`
	if got := eval[int](b, visible); got != webtest.Saved-webtest.IncidentSize {
		t.Errorf("%d other rows", got)
	}
	b.click(".folded .count", "")
	if got := eval[int](b, visible); got != webtest.Saved {
		t.Errorf("%d rows once it is opened", got)
	}
}

func TestScatterCanBeClickedAndBrushed(t *testing.T) {
	b := shopTab(t)
	b.open("/profiles/")
	b.wantCount("#scatter circle", webtest.Saved)
	dot := func(id string) string { return `#scatter a[href*="` + id + `"] circle` }
	b.reach("#scatter", "")
	slowest, later, earlier := b.rect(dot(webtest.CheckoutID), ""), b.rect(dot(webtest.BackendID), ""), b.rect(dot(webtest.EmptyID), "")
	if !(earlier.X < slowest.X && slowest.X < later.X && slowest.Y < later.Y && later.Y < earlier.Y) {
		t.Errorf("600 ms at %+v, then 10 s at %+v, then 2.9 s at %+v", earlier, slowest, later)
	}

	// Around the two requests of the trace, and above the 600 ms ones.
	b.leadsOn(func() { b.drag(point{earlier.X - 10, slowest.Y - 5}, point{later.X + 60, later.Y + 20}) })
	b.wantCount("#requests a.row", 2)
	b.wantText(".filters", "from", "to", "min")
	b.follow(".chip", "min")
	b.wantCount("#requests a.row", 4)

	b.hover(dot(webtest.CheckoutID), "")
	b.wantText(".tooltip", webtest.Checkout, "10 s at 03:07:00 UTC")
	b.follow(dot(webtest.CheckoutID), "")
	b.wantText("h1", webtest.Checkout+" 10 s")
}

func TestFilterByService(t *testing.T) {
	b := shopTab(t)
	b.open("/profiles/")
	b.click("summary", "Filter")
	b.click("input[name=service]", "")
	b.press("stock")
	b.follow("button", "Apply")
	b.wantCount("#requests a.row", 1)
	b.wantText("#requests", "/stock.Stock/Reserve")
}

func TestGroupComparisons(t *testing.T) {
	b := shopTab(t)
	b.open("/profiles/groups")
	b.follow("#groups a", webtest.Checkout)
	b.wantText("#verdict", "10 of 2,010 requests slow")
	b.wantBox("shop.saveOrder", 0, 12.0/22)

	b.follow("#sets a", "against")
	b.wantText("#verdict", "2.2 s on average, a normal one 50 ms")
	b.wantText("#notes", "rest on 100 samples")
	b.hover(".box.more", "shop.saveOrder")
	b.wantText(".tooltip", "1.2 s", "10 ms in normal", "+1.19 s")

	b.follow("#compare button", "")
	b.wantText("#verdict", "3 s on average in v1.5.0, and 1 s in v1.4.2")
	b.wantText("#hot", "+2 s", "orders.go:88")
	b.wantCount("#hot li", 1)
	b.wantBox("shop.saveOrder", 0, 2.0/3)

	b.open(checkoutGroup + "&build=v1.4.2&base_build=v1.5.0")
	b.wantText(".box.less", "−2 s")
}

func TestPagesWorkBehindAPrefixAndASecret(t *testing.T) {
	const secret = "correct horse/+&é"
	c := webtest.Shop(t)
	c.Authorize = web.Secret(secret)
	mux := http.NewServeMux()
	mux.Handle("/ops/slow/", http.StripPrefix("/ops/slow", web.New(c)))
	mux.HandleFunc("/app", func(w http.ResponseWriter, r *http.Request) {
		if cookie := r.Header.Get("Cookie"); cookie != "" {
			t.Errorf("the application was sent the cookie %s", cookie)
		}
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<link rel="icon" href="data:,">`)
	})
	b := newTab(t, serve(t, mux))

	page := "/ops/slow/requests/" + webtest.CheckoutID + "?view=all"
	b.open(page)
	b.wantText(".problem", "403", "need the secret")
	b.submit("#secret", "wrong")
	b.wantText(".problem", "not accepted")
	b.submit("#secret", secret)
	if b.url() != page {
		t.Errorf("signing in led to %s, want %s", b.url(), page)
	}
	b.wantText(".box.root", "14 s")
	if seen := eval[string](b, "document.documentElement.outerHTML + document.cookie + document.referrer"); strings.Contains(seen, "horse") || strings.Contains(seen, "tailprof_") {
		t.Error("the page can see the secret or the session")
	}
	for tab, heading := range map[string]string{"Incidents": "Incidents", "Running": "Running now", "Groups": "Groups", "Status": "Status", "Slow requests": "Slow requests"} {
		b.follow("nav a", tab)
		b.wantText("h1", heading)
	}
	b.open("/app")
}
