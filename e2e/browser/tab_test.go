package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

// browser opens a tab. It tells watch of all that the tab's pages do wrong.
type browser func(ctx context.Context, w *watch) (d driver, closeTab func(), err error)

// driver is a tab of one kind of browser.
type driver interface {
	navigate(url string) error
	// loading runs an action that loads another page, and waits for that page.
	loading(action func()) error
	// evaluate awaits a script's value, and stores it in result unless that is nil.
	evaluate(script string, result any) error
	// mouse moves along the points, with its button down from the first to the last if pressed is set.
	mouse(pressed bool, points ...point) error
	keys(text string) error // with the special keys of package kb
	resize(width, height int) error
	setScheme(scheme string) error
	screenshot() (png []byte, err error)
}

type point struct{ x, y float64 }

// shared is the one browser of all tests, or nil if there is none.
var shared browser

func TestMain(m *testing.M) {
	start := startChromium
	if os.Getenv("TAILPROF_BROWSER") == "firefox" {
		start = startFirefox
	}
	open, stop, err := start()
	switch {
	case err == nil:
		shared = open
		defer stop()
	case !errors.Is(err, exec.ErrNotFound) || os.Getenv("CI") != "":
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func lookPath(names ...string) (path string, err error) {
	for _, name := range names {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	return path, err
}

// watch collects a tab's faults: a console error, a dialog, a part of a page
// that fails to load, or a request that leaves the origin.
type watch struct {
	origin string
	mu     sync.Mutex
	faults []string
}

func (w *watch) fault(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, fmt.Sprintf(format, args...))
}

func (w *watch) request(url string) {
	if !strings.HasPrefix(url, w.origin+"/") && !strings.HasPrefix(url, "data:") {
		w.fault("a request left the origin: %s", url)
	}
}

// tab is a browser tab on one origin. Its test fails on any fault.
type tab struct {
	t      testing.TB
	driver driver
	origin string
}

func serve(t testing.TB, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// shopTab returns a tab on a server with the made-up shop.
func shopTab(t testing.TB) *tab { return newTab(t, serve(t, web.New(webtest.Shop(t)))) }

func newTab(t testing.TB, origin string) *tab {
	t.Helper()
	if shared == nil {
		t.Skip("the browser is not installed")
	}
	w := &watch{origin: origin}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	d, closeTab, err := shared(ctx, w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		closeTab()
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, fault := range w.faults {
			t.Error(fault)
		}
	})
	b := &tab{t, d, origin}
	b.must(d.resize(1280, 900))
	return b
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b *tab, script string) (v T) {
	b.t.Helper()
	if err := b.driver.evaluate(script, &v); err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return v
}

func (b *tab) run(script string) {
	b.t.Helper()
	if err := b.driver.evaluate(script, nil); err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.must(b.driver.navigate(b.origin + path))
}

// reopen loads the present URL afresh, as someone who was sent it would.
func (b *tab) reopen() {
	b.t.Helper()
	link := b.url()
	b.must(b.driver.navigate("data:text/html,"))
	b.open(link)
}

func (b *tab) leadsOn(action func()) {
	b.t.Helper()
	b.must(b.driver.loading(action))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.must(b.driver.keys(keys))
}

func (b *tab) focus(selector string) {
	b.t.Helper()
	b.run(find(selector, "") + ".focus()")
}

func (b *tab) url() string {
	b.t.Helper()
	return strings.TrimPrefix(eval[string](b, "location.href"), b.origin)
}

// find is a script for the first element that matches a selector and holds a text.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q))", selector, text)
}

type rect struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// at returns the point at this share of the rectangle's width, halfway down.
func (r rect) at(share float64) point { return point{r.X + share*r.Width, r.Y + r.Height/2} }

func (b *tab) rect(selector, text string) rect {
	b.t.Helper()
	return eval[rect](b, find(selector, text)+".getClientRects()[0].toJSON()")
}

// reach scrolls an element into view and returns where it then is.
func (b *tab) reach(selector, text string) rect {
	b.t.Helper()
	b.run(find(selector, text) + `.scrollIntoView({block: "center"}); new Promise(requestAnimationFrame)`)
	return b.rect(selector, text)
}

func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.must(b.driver.mouse(true, b.reach(selector, text).at(0.5)))
}

func (b *tab) follow(selector, text string) {
	b.t.Helper()
	at := b.reach(selector, text).at(0.5)
	b.leadsOn(func() { b.must(b.driver.mouse(true, at)) })
}

func (b *tab) hover(selector, text string) {
	b.t.Helper()
	b.must(b.driver.mouse(false, b.reach(selector, text).at(0.5)))
}

func (b *tab) drag(from, to point) {
	b.t.Helper()
	b.must(b.driver.mouse(true, from, to))
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return eval[int](b, "document.querySelectorAll("+strconv.Quote(selector)+").length")
}

// text returns an element's text as rendered, with its white space collapsed.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(eval[string](b, find(selector, "")+".innerText")), " ")
}

func (b *tab) wantText(selector string, parts ...string) {
	b.t.Helper()
	got := b.text(selector)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			b.t.Errorf("%s lacks %q: %s", selector, part, got)
		}
	}
}

func (b *tab) wantCount(selector string, want int) {
	b.t.Helper()
	if got := b.count(selector); got != want {
		b.t.Errorf("%d of %s, want %d", got, selector, want)
	}
}

// wantSpan checks where an element begins and ends, as shares of the width of another.
func (b *tab) wantSpan(within, selector, text string, from, to float64) {
	b.t.Helper()
	whole, part := b.rect(within, ""), b.rect(selector, text)
	gotFrom, gotTo := (part.X-whole.X)/whole.Width, (part.X+part.Width-whole.X)/whole.Width
	if math.Abs(gotFrom-from) > 0.005 || math.Abs(gotTo-to) > 0.005 {
		b.t.Errorf("%s %q spans %.3f to %.3f, want %.3f to %.3f", selector, text, gotFrom, gotTo, from, to)
	}
}

func (b *tab) wantBox(name string, from, to float64) {
	b.t.Helper()
	b.wantSpan("#flame", ".box", name, from, to)
}

// submit replaces the text of an input, and sends its form.
func (b *tab) submit(selector, text string) {
	b.t.Helper()
	b.run(painted) // by which a field with autofocus has had it
	b.run("{ const e = " + find(selector, "") + "; e.focus(); e.select() }")
	b.press(text)
	b.leadsOn(func() { b.press(kb.Enter) })
}

// quote returns text as a JavaScript string.
func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
