package browser

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

var checkoutGroup = "/profiles/groups?key=" + url.QueryEscape(webtest.Checkout)

func (b *tab) setScheme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("TAILPROF_SCREENSHOTS")
	if dir == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

// checkLooks opens a page wide and narrow, light and dark.
func (b *tab) checkLooks(name, path string) {
	b.t.Helper()
	b.open(path)
	for size, width := range map[string]int64{"wide": 1280, "narrow": 380} {
		b.do(chromedp.EmulateViewport(width, 900))
		eval[chromedp.Void](b, "(async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame) })()")
		if over := eval[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"); over > 0 {
			b.t.Errorf("%s, %s: %d px wider than the window", name, size, over)
		}
		if b.count(".box") > 0 {
			b.wantBox("Total", 0, 1)
		}
		for scheme, want := range map[string]bool{"light": true, "dark": false} {
			b.setScheme(scheme)
			if light := eval[bool](b, `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128`); light != want {
				b.t.Errorf("%s does not follow the %s scheme", name, scheme)
			}
			b.screenshot(name + "-" + size + "-" + scheme)
		}
	}
}

func TestEveryPageFitsAndFollowsTheScheme(t *testing.T) {
	b := shopTab(t)
	for name, path := range map[string]string{
		"overview": "/profiles/",
		"no-match": "/profiles/?q=nothing&from=15m",
		"request":  "/profiles/requests/" + webtest.CheckoutID,
		"empty":    "/profiles/requests/" + webtest.EmptyID,
		"hostile":  "/profiles/requests/" + webtest.HostileID,
		"miss":     "/profiles/requests/0123456789abcdef",
		"live":     "/profiles/live",
		"groups":   "/profiles/groups",
		"group":    checkoutGroup,
		"diff":     checkoutGroup + "&set=diff",
		"file":     "/profiles/files/1",
		"status":   "/profiles/status",
	} {
		b.checkLooks(name, path)
	}

	c, _ := webtest.Config()
	newTab(t, serve(t, web.New(c))).checkLooks("first-run", "/profiles/")
	c.Authorize = web.Secret("s3cret")
	newTab(t, serve(t, web.New(c))).checkLooks("login", "/profiles/")
}
