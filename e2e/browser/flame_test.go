package browser

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/htmlfmt"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

const checkoutPage = "/profiles/requests/" + webtest.CheckoutID

func TestRequestPageLeadsWithTheVerdictAndTheLine(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.wantText("#verdict", "6 s of 10 s waiting for a database/sql connection at orders.go:88")
	b.wantText("#hot li", "6 s", "shop.saveOrder orders.go:88")
	b.wantText(".blame", "nightly report", "held 8 units of the orders pool for 5 s of the 6 s", "report.go:58", "holding for 42 s", "It was sleeping",
		"4 s in shop.nightlyReport report.go:61", "time.Sleep", "report.go:66")
	b.wantText("#facts", "POST /checkout", "504", "500 ms (0.5 × the SLA of 1 s)", "context deadline exceeded", "shop-7d9f", "v1.5.0", "tenant acme")
	b.wantText("#notes", "The recorder began 1 s into the request.")
	b.wantText("#coverage", "Exact 9 s (90.0%)", "Sampled 1 s (10.0%)")
	b.wantText("#process", "GC pauses 2 ms", "runtime/metrics")
	b.wantText("#logs", "+7 s WARN the pool is exhausted open=10")

	var tops []float64
	for _, part := range []string{"#verdict", "#facts", "#calls", "#flame", "#timeline", "#functions", "#logs", "#downloads"} {
		tops = append(tops, b.rect(part, "").Y)
	}
	if !slices.IsSorted(tops) || tops[2] > 900 {
		t.Errorf("the parts begin at %v: want them in order, and the calls on the first screen", tops)
	}

	b.click("#hot li", "reserve.go:23")
	b.wantText(".box.match", "shop.reserve")
	b.follow("#related a", "/stock.Stock/Reserve")
	b.wantText("#related", webtest.Checkout, "10 s")
}

func TestFlameGraphWidthsAreSharesOfTheView(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.wantBox("shop.checkout", 0, 1)
	b.wantBox("shop.saveOrder", 0, 0.6)
	b.wantBox("shop.reserve", 0.6, 0.9)
	b.wantBox("shop.price", 0.9, 1)
	if caller, callee := b.rect(".box", "shop.checkout"), b.rect(".box", "shop.saveOrder"); callee.Y-caller.Y-caller.Height != 1 {
		t.Errorf("the callee at %+v is not right below its caller at %+v", callee, caller)
	}
	b.hover(".box", "shop.saveOrder")
	b.wantText(".tooltip", "example.com/shop.saveOrder", "6 s, 60.0%", "blocked", "example.com/shop/orders.go:88")

	b.click("button", "Handler")
	if strings.Contains(b.text("#flame"), "shop.reserve") {
		t.Error("the handler view shows a child")
	}
	b.click("button[value=all]", "")
	b.wantText(".box.root", "14 s")
	b.wantBox("shop.reserve", 10.0/14, 13.0/14)
	if link := eval[string](b, find("#downloads a", "pprof")+".href"); !strings.Contains(link, "view=all") {
		t.Errorf("the download %s is of another view", link)
	}
}

func TestZoomAndSearchAreKeptInTheURL(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.click(".box", "shop.reserve")
	b.wantBox("shop.reserve", 0, 1)
	b.wantText("#picked", "example.com/shop/reserve.go:23", "3 s, 30.0%")
	b.press("/" + "HTTP.SEND")
	b.wantText("#matched", "3 s, 30.0%")
	b.wantText(".box.match", "http.(*Client).Do") // which the frame is folded into

	b.reopen()
	b.wantBox("shop.reserve", 0, 1)
	b.wantText("#matched", "30.0%")

	b.click(".chip", "Reset zoom")
	b.wantBox("shop.reserve", 0.6, 0.9)
	b.back()
	b.wantBox("shop.reserve", 0, 1)

	for find, want := range map[string]string{"orders.go:88": "60.0%", "price%7Creserve": "40.0%", "(*DB).conn": "60.0%", "no(such": "No match"} {
		b.run(`new Promise(done => { onhashchange = () => done(); location.hash = "find=` + find + `&zoom=gone&range=x&view=y" })`)
		b.wantText("#matched", want)
	}
}

func TestFoldInvertAndColour(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.wantText("#flame", "http.(*conn).serve +3", "sql.(*DB).ExecContext +2")
	folded := b.count(".box")
	b.click("button", "Fold libraries")
	b.wantCount(".box", folded+3+2+1)
	b.wantBox("sql.(*DB).retry", 0, 0.6)

	b.click("button", "Invert")
	if leaf, root := b.rect(".box", "sql.(*DB).conn"), b.rect(".box.root", ""); leaf.Y-root.Y-root.Height != 1 {
		t.Errorf("inverted, the innermost function at %+v is not right below the root at %+v", leaf, root)
	}

	colour := func(name string) string {
		return eval[string](b, "getComputedStyle("+find(".box", name)+").backgroundColor")
	}
	if colour("shop.price") == colour("shop.saveOrder") || colour("shop.reserve") != colour("shop.saveOrder") {
		t.Error("the colours do not follow the states")
	}
	b.click("button", "Package")
	if colour("shop.price") != colour("shop.saveOrder") || colour("sql.(*DB).conn") == colour("http.send") {
		t.Error("the colours do not follow the packages")
	}
}

func TestFlameGraphByKeyboard(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.focus("#flame")
	b.press(strings.Repeat(kb.ArrowDown, 3) + kb.ArrowRight + kb.ArrowRight)
	b.wantText("#picked", "price.go:12")
	b.wantText(".box.picked", "shop.price")
	b.press(kb.Enter)
	b.wantBox("shop.price", 0, 1)
	b.press(kb.ArrowUp)
	b.wantText("#picked", "checkout.go:40")
	b.press(kb.Escape)
	b.wantBox("shop.price", 0.9, 1)
}

func TestFunctionTableSorts(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	const first = "#functions tbody tr"
	b.wantText(first, "shop.checkout", "10 s")
	b.click("#functions th button", "Self")
	b.wantText(first, "sql.(*DB).conn", "6 s")
	b.click("#functions th button", "Function")
	b.wantText(first, "http.(*Transport).roundTrip")
	b.click("#functions th button", "Function")
	b.wantText(first, "sql.(*DB).conn")
	b.click("#functions td button", "shop.price")
	b.wantText("#matched", "1 s, 10.0%")
	b.wantCount(first, 1)
}

func TestProfileWithoutSamplesSaysWhy(t *testing.T) {
	b := shopTab(t)
	b.open("/profiles/requests/" + webtest.EmptyID)
	b.wantText("#unobserved", "no samples", "shorter than the gap between two samples", "CPU budget")
	b.wantText(".answer", "The process died before the request ended")
	b.open("/profiles/groups?key=GET+/health")
	b.wantText("#unobserved", "No request of this group was slow")
	b.follow("#unobserved a", "Show all")
	b.wantText("#notes", "No sample has caught a normal request")
	b.open(checkoutPage)
	b.wantCount("#unobserved", 0)
}

func TestNamesStayText(t *testing.T) {
	b := shopTab(t)
	check := func(selectors ...string) {
		t.Helper()
		b.wantCount("img", 0)
		for _, selector := range selectors {
			b.wantText(selector, `</script><img src=x onerror="alert('x')">;`, "&amp;")
		}
	}
	for _, format := range []string{"", "?format=html"} {
		b.open("/profiles/requests/" + webtest.HostileID + format)
		b.hover(".box", "onerror")
		check("h1", "#verdict", "#facts", "#flame", ".tooltip", "#timeline .names", ".piece.phase", "#functions", "#logs", ".blame", "#culprit", "#calls", ".piece.call")
		b.wantCount(`a[href^="javascript"], a[href*="Zgotmpl"]`, 0)
	}
	b.open("/profiles/")
	check("#requests", "#groups", "#scatter .legend")
	b.follow("#groups a", "onerror")
	check("h1", "#flame")
}

func TestForeignProfilesKeepTheirUnits(t *testing.T) {
	c := webtest.Shop(t)
	heap := *c.Documents[0]
	heap.Title, heap.Measure = "heap.pprof", document.Measure{Type: "inuse_space", Unit: "bytes"}
	heap.Profile = &report.Profile{Unit: report.Count, Samples: slices.Clone(heap.Profile.Samples)}
	heap.Profile.Samples[0].Value, heap.Profile.Samples[1].Value = 1536<<10, 512<<10
	c.Documents = append(c.Documents, &heap)
	b := newTab(t, serve(t, web.New(c)))
	for _, file := range []struct{ title, want string }{{"bench.folded", "30 samples"}, {"heap.pprof", "1.5 MiB"}} {
		b.open("/profiles/")
		b.follow("#files a", file.title)
		b.wantBox("parser.parse", 0, 0.75)
		b.wantText("#flame", file.want)
		b.wantText("#hot", file.want)
		b.wantCount("#caveat", 0)
	}
	b.wantText("#functions", "512 KiB")
}

func TestHTMLFileNeedsNoServer(t *testing.T) {
	found, err := webtest.Shop(t).Store.Load(t.Context(), report.Summary{ID: webtest.CheckoutID})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	var file strings.Builder
	if err := htmlfmt.Write(&file, document.OfReport(found, report.AllView)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "saved.html"), []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	b := newTab(t, "file://"+dir)
	b.open("/saved.html")
	b.wantText(".box.root", "14 s")
	b.click(".box", "shop.saveOrder")
	b.wantBox("shop.saveOrder", 0, 1)
	b.wantSpan(".plot", ".handler .piece", "shop.saveOrder", 0.1, 0.7)
	b.wantCount("a[href], form, [src]", 0)
}
