package browser

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

func (b *tab) back() {
	b.t.Helper()
	b.run(`new Promise(done => { addEventListener("popstate", () => done()); history.back() })`)
}

func TestCulpritsCallsAndCallees(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.wantText("#calls", "sql orders SELECT price FROM items WHERE id = ? 500 ms 3 250 ms 1")
	b.wantText("#calls tbody", "grpc stock:443", "stock /stock.Stock/Reserve 2.9 s", "waiting for a mutex at stock.go:17", "probably stock.recount")
	b.wantSpan(".plot", ".piece.call", "stock:443", 0.7, 1)
	b.hover(".piece.call", "")
	b.wantText(".tooltip", "SELECT price", "250 ms", "One of 3 like calls, of which 2 are drawn")
	b.follow("#culprit a", "nightly report in shop.nightlyReport")
	b.wantText("#held-up", "held up 12 requests")
	b.wantText("#culprit", "probably stock.recount", "deduced")
}

func TestBackUndoesASearch(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.press("/" + "price" + kb.Enter + "|reserve")
	b.wantText("#matched", "40.0%")
	b.back()
	b.wantText("#matched", "10.0%")
	b.back()
	if typed := eval[string](b, find("#find", "")+".value"); typed != "" || b.count(".match") > 0 || b.url() != checkoutPage {
		t.Errorf("%s still looks for %q", b.url(), typed)
	}
}

func TestClickingAFunctionFindsOnlyIt(t *testing.T) {
	c, store := webtest.Config()
	r := webtest.Simple("0000000000000001", "GET /a", 0, 4*time.Second, "sleeping", nil)
	r.Critical = nil
	for i, name := range []string{"main.load", "main.loadAll", "main.load.func1", "main.Load"} {
		start := time.Duration(i) * time.Second
		r.Critical = append(r.Critical, report.Interval{Start: start, End: start + time.Second, State: report.Running, Stack: report.Stack{{Func: name}}})
	}
	r.Lanes[0].Intervals = r.Critical
	if err := store.SaveReport(r); err != nil {
		t.Fatal(err)
	}
	b := newTab(t, serve(t, web.New(c)))
	for _, selector := range []string{`#functions button[title="main.load"]`, `#hot code[title="main.load"]`} {
		b.open("/profiles/requests/" + r.ID)
		b.click(selector, "")
		b.reopen()
		b.wantText("#matched", "1 s, 25.0%")
		b.wantCount(".box.match", 1)
	}
	b.wantText("#caveat", "safe points")
}

func TestDownloadsAreFilesThatSayWhatTheyAreOf(t *testing.T) {
	b := shopTab(t)
	for page, context := range map[string][]string{
		checkoutPage + "?title=Night#view=handler": {"service shop", "POST /checkout", webtest.CheckoutID, "2026-03-14 03:07:00 UTC", "view: handler"},
		checkoutGroup + "&build=v1.5.0":            {"service shop", "build v1.5.0", "POST /checkout", "6 of 1,006", "2026-03-14 03:12:00 UTC", "view: critical path"},
	} {
		b.open(page)
		b.wantCount("#downloads a:not([download])", 0)
		svg, html := eval[string](b, find("#downloads a", "svg")+".href"), eval[string](b, find("#downloads a", "html")+".href")
		b.open(strings.TrimPrefix(html, b.origin))
		b.wantText("body", context...)

		resp, err := http.Get(svg)
		if err != nil {
			t.Fatal(err)
		}
		picture, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		drawn := eval[string](b, `[...new DOMParser().parseFromString(`+quote(string(picture))+`, "image/svg+xml").querySelectorAll("svg > text")].map(e => e.textContent).join(" ")`)
		for _, want := range context {
			if !strings.Contains(drawn, want) {
				t.Errorf("%s lacks %q: %s", svg, want, drawn)
			}
		}
	}
}

func TestLaneNamesCanBeReadOnAPhone(t *testing.T) {
	c, store := webtest.Config()
	r := webtest.Simple("0000000000000001", "GET /a", 0, time.Second, "sleeping", report.Stack{{Func: "main.f"}})
	name := "warehouse.(*ReservationCoordinator).reserveEverythingInParallel.func2.gowrap1"
	r.Lanes = append(r.Lanes, report.Lane{Name: name, Role: report.Child, Intervals: r.Critical})
	if err := store.SaveReport(r); err != nil {
		t.Fatal(err)
	}
	b := newTab(t, serve(t, web.New(c)))
	b.must(b.driver.resize(375, 700))
	b.open("/profiles/requests/" + r.ID)
	b.wantText("#timeline", name)
	if cut := eval[[]string](b, `[...document.querySelectorAll("#timeline :is(.above, .names .track)")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)`); len(cut) > 0 {
		t.Errorf("cut off: %q", cut)
	}
}

func TestTheKeyboardReachesEveryControl(t *testing.T) {
	b := shopTab(t)
	// Whatever shows a hand under the mouse must take the focus, or be part of something that does.
	const unreachable = `[...document.querySelectorAll("body *")].filter(e => {
		const takesFocus = e => e.tabIndex >= 0;
		if (!e.checkVisibility() || getComputedStyle(e).cursor !== "pointer" || e.closest("#scatter")) return false;
		if (getComputedStyle(e.parentElement).cursor === "pointer") return false;
		return !takesFocus(e) && ![...e.querySelectorAll("*")].some(takesFocus) && !e.closest("[role=application][tabindex]");
	}).map(e => e.outerHTML.slice(0, 80))`
	for _, page := range []string{"/profiles/", "/profiles/groups", checkoutGroup, checkoutPage} {
		b.open(page)
		if got := eval[[]string](b, unreachable); len(got) > 0 {
			t.Errorf("%s: the keyboard cannot reach %q", page, got)
		}
	}
	for tabs := 0; b.count("#hot :focus") == 0; tabs++ {
		if b.press(kb.Tab); tabs > 20 {
			t.Fatal("Tab does not reach the lines of code")
		}
	}
	b.press(kb.Enter)
	b.wantText(".box.match", "shop.saveOrder")

	b.focus("#timeline")
	b.press(strings.Repeat(kb.ArrowDown, 4) + kb.ArrowUp)
	b.wantText(".described", "save order", "6 s")
	b.press(kb.Enter)
	b.wantBox("shop.saveOrder", 0, 1)
	b.run(find("#flame-scope .chip", "") + ".focus()")
	b.press(kb.Enter)
	b.wantCount("#flame:focus", 1)
}
