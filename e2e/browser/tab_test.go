package browser

import (
	"context"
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

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

// chromium is the one browser that all tests share, or nil if there is none.
var chromium context.Context

func TestMain(m *testing.M) {
	stop, err := startChromium()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func startChromium() (stop func(), err error) {
	var path string
	for _, name := range []string{os.Getenv("TAILPROF_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	if err != nil {
		if os.Getenv("CI") != "" {
			return nil, fmt.Errorf("no Chromium: %w", err)
		}
		return func() {}, nil
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopBrowser := chromedp.NewContext(allocator)
	stop = func() { stopBrowser(); stopAllocator() }
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return nil, err
	}
	chromium = ctx
	return stop, nil
}

// tab is a browser tab on one origin. Its test fails on a console error, a
// dialog, or a request that leaves the origin.
type tab struct {
	t      testing.TB
	ctx    context.Context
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
	if chromium == nil {
		t.Skip("Chromium is not installed")
	}
	var (
		mu       sync.Mutex
		faults   []string
		document string
	)
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
		case *runtime.EventConsoleAPICalled:
			faults = append(faults, "the page wrote to the console")
		case *page.EventJavascriptDialogOpening:
			faults = append(faults, "a dialog opened: "+e.Message)
		case *log.EventEntryAdded:
			// Chromium logs an error page's own status.
			if e.Entry.Source != "network" || e.Entry.URL != document {
				faults = append(faults, fmt.Sprintf("%s: %s %s", e.Entry.Level, e.Entry.Text, e.Entry.URL))
			}
		case *network.EventRequestWillBeSent:
			if e.Type == network.ResourceTypeDocument {
				document = e.Request.URL
			}
			if url := e.Request.URL; !strings.HasPrefix(url, origin+"/") && !strings.HasPrefix(url, "data:") {
				faults = append(faults, "a request left the origin: "+url)
			}
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(func() {
		cancel()
		closeTab()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	b := &tab{t, ctx, origin}
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return v
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.origin + path))
}

// reopen loads the present URL afresh, as someone who was sent it would.
func (b *tab) reopen() {
	b.t.Helper()
	link := b.url()
	b.do(chromedp.Navigate("data:text/html,"))
	b.open(link)
}

// leadsOn runs an action that loads another page, and waits for that page.
func (b *tab) leadsOn(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, action); err != nil {
		b.t.Fatal(err)
	}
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
func (r rect) at(share float64) (x, y float64) { return r.X + share*r.Width, r.Y + r.Height/2 }

func (b *tab) rect(selector, text string) rect {
	b.t.Helper()
	return eval[rect](b, find(selector, text)+".getClientRects()[0].toJSON()")
}

// reach scrolls an element into view and returns where it then is.
func (b *tab) reach(selector, text string) rect {
	b.t.Helper()
	eval[chromedp.Void](b, find(selector, text)+`.scrollIntoView({block: "center"}); new Promise(requestAnimationFrame)`)
	return b.rect(selector, text)
}

func (b *tab) clickOn(selector, text string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	return chromedp.MouseClickXY(b.reach(selector, text).at(0.5))
}

func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.do(b.clickOn(selector, text))
}

func (b *tab) follow(selector, text string) {
	b.t.Helper()
	b.leadsOn(b.clickOn(selector, text))
}

func (b *tab) hover(selector, text string) {
	b.t.Helper()
	x, y := b.reach(selector, text).at(0.5)
	b.do(chromedp.MouseEvent(chromedp.MouseMoved, x, y))
}

func drag(x1, y1, x2, y2 float64) chromedp.Action[chromedp.Void] {
	return chromedp.Steps(
		chromedp.MouseEvent(chromedp.MousePressed, x1, y1, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, x2, y2, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, x2, y2, chromedp.ButtonLeft, chromedp.ClickCount(1)),
	)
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
