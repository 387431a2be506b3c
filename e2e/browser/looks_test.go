package browser

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

var checkoutGroup = "/profiles/groups?key=" + url.QueryEscape(webtest.Checkout)

func (b *tab) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("TAILPROF_SCREENSHOTS")
	if dir == "" {
		return
	}
	png, err := b.driver.screenshot()
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

// lowContrast is a script for the visible texts whose contrast is below WCAG's 4.5:1.
// A canvas blends the colours, whatever space they are in.
const lowContrast = `{
	const paint = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (colours) => {
		for (const colour of colours) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const faults = new Set();
	for (const e of document.querySelectorAll("body *")) {
		const hint = e.placeholder && !e.value;
		if (!e.checkVisibility() || !hint && ![...e.childNodes].some(n => n.nodeType === Node.TEXT_NODE && n.data.trim())) continue;
		const behind = [];
		let opacity = 1;
		for (let at = e; at; at = at.parentElement) {
			behind.unshift(getComputedStyle(at).backgroundColor);
			opacity *= getComputedStyle(at).opacity;
		}
		const style = getComputedStyle(e, hint ? "::placeholder" : null);
		const ink = "color-mix(in srgb, " + (e instanceof SVGElement ? style.fill : style.color) + " " + 100 * opacity + "%, transparent)";
		const back = luminance(behind), front = luminance([...behind, ink]);
		const ratio = Math.max(back / front, front / back);
		if (ratio < 4.5) faults.add(e.parentElement.className + " > " + e.tagName + "." + e.className + " has a contrast of " + ratio.toFixed(2));
	}
	[...faults]
}`

// checkLooks opens a page wide and narrow, light and dark.
func (b *tab) checkLooks(name, path string) {
	b.t.Helper()
	b.open(path)
	for size, width := range map[string]int{"wide": 1280, "narrow": 375} {
		b.must(b.driver.resize(width, 900))
		b.run("(async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame) })()")
		if over := eval[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"); over > 0 {
			b.t.Errorf("%s, %s: %d px wider than the window", name, size, over)
		}
		if b.count(".box") > 0 {
			b.wantBox("Total", 0, 1)
		}
		for scheme, want := range map[string]bool{"light": true, "dark": false} {
			b.must(b.driver.setScheme(scheme))
			if light := eval[bool](b, `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128`); light != want {
				b.t.Errorf("%s does not follow the %s scheme", name, scheme)
			}
			for _, fault := range eval[[]string](b, lowContrast) {
				b.t.Errorf("%s, %s, %s: %s", name, size, scheme, fault)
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
		"mistake":  "/profiles/?from=5&service=shop",
		"zoomed":   checkoutPage + "#find=price&colour=package",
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
	states := &document.Document{Profile: &report.Profile{Unit: report.Nanoseconds}}
	for _, state := range []report.State{report.Running, report.Runnable, report.Blocked, report.Syscall, report.GC, report.Stalled, report.Unobserved} {
		states.Profile.Samples = append(states.Profile.Samples, report.Sample{Stack: report.Stack{{Func: "main." + string(state)}}, State: state, Value: 1e9})
	}
	c.Documents = []*document.Document{states}
	newTab(t, serve(t, web.New(c))).checkLooks("states", "/profiles/files/1")
	c.Documents = nil
	newTab(t, serve(t, web.New(c))).checkLooks("first-run", "/profiles/")
	c.Authorize = web.Secret("s3cret")
	newTab(t, serve(t, web.New(c))).checkLooks("login", "/profiles/")
}
