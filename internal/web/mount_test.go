package web_test

import (
	"html"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

var links = regexp.MustCompile(`(?:href|src|action)="([^"]*)"`)

func TestWorksHoweverItIsMounted(t *testing.T) {
	c := webtest.Shop(t)
	c.Authorize = func(*http.Request) bool { return true }
	h := web.New(c)
	mux := func(pattern string, h http.Handler) http.Handler {
		m := http.NewServeMux()
		m.Handle(pattern, h)
		return m
	}
	mount := func(prefix string, h http.Handler) http.Handler {
		r := chi.NewRouter()
		r.Mount(prefix, h)
		return r
	}
	backend, _ := url.Parse(serve(t, h, "").base)
	for name, m := range map[string]struct {
		handler http.Handler
		prefix  string
	}{
		"alone":                  {h, "/profiles"},
		"mux":                    {mux("/profiles/", h), "/profiles"},
		"mux at its root":        {mux("/", h), "/profiles"},
		"mux, other prefix":      {mux("/debug/slow/", h), "/debug/slow"},
		"mux, prefix as a route": {mux("GET /status/", h), "/status"},
		"mux, wildcard":          {mux("/t/{tenant}/slow/", h), "/t/acme/slow"},
		"mux, above":             {mux("/debug/", h), "/debug/profiles"},
		"chi":                    {mount("/profiles", h), "/profiles"},
		"chi, nested":            {mount("/admin", mount("/live", h)), "/admin/live"},
		"strip":                  {http.StripPrefix("/ops/slow", h), "/ops/slow"},
		"strip with its slash":   {mux("/ops/", http.StripPrefix("/ops/", h)), "/ops"},
		"strip a part":           {http.StripPrefix("/ops", h), "/ops/profiles"},
		"silent router":          {http.HandlerFunc(h.ServeHTTP), "/x/y"},
		"stripping proxy":        {http.StripPrefix("/shop", httputil.NewSingleHostReverseProxy(backend)), "/shop/profiles"},
	} {
		t.Run(name, func(t *testing.T) {
			c := serve(t, m.handler, m.prefix)
			for path, text := range map[string]string{
				"": "116 slow requests", "/": "116 slow requests", "/live": "Running now", "/incidents": "100 of 100 saved", "/groups/": "4 groups",
				"/status": "dropped_captures", checkoutPath: "orders.go:88", checkoutPath + "/": "orders.go:88",
				"?q=" + webtest.TraceID: "orders.go:88",
			} {
				page := c.get(path, asBrowser...).want(http.StatusOK, text)
				for _, link := range links.FindAllStringSubmatch(page.body, 7) {
					to, err := page.url.Parse(html.UnescapeString(link[1]))
					if err != nil || to.Scheme == "data" {
						continue
					}
					rest, ok := strings.CutPrefix(to.String(), c.base)
					if !ok || !regexp.MustCompile(`^/(assets/app\.(js|css)\?v=.*|incidents|live|groups|status|)$`).MatchString(rest) {
						t.Errorf("%s links to %s", page.url, to)
					}
				}
			}
			c.get("/assets/app.js").want(http.StatusOK, "main();")
			if name != "silent router" {
				c.get("/nonsense").want(http.StatusNotFound, "/live")
			}
		})
	}
}

func TestRootLeadsToProfiles(t *testing.T) {
	c := serve(t, web.New(webtest.Shop(t)), "")
	if got := c.get("/?limit=1").want(http.StatusOK).url.RequestURI(); got != "/profiles/?limit=1" {
		t.Errorf("led to %s", got)
	}
	c.get("/favicon.ico").want(http.StatusNotFound)
}

func TestEveryLinkOfEveryPageOpens(t *testing.T) {
	c := shop(t)
	seen := map[string]bool{}
	for _, path := range []string{"/?min=5s", "/incidents", "/groups", "/live", "/status", checkoutPath, checkoutGroup, checkoutGroup + "&set=diff", "/files/1"} {
		page := c.get(path, asBrowser...).want(http.StatusOK)
		if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %s", path, policy)
		}
		for _, link := range links.FindAllStringSubmatch(page.body, -1) {
			to, _ := page.url.Parse(html.UnescapeString(link[1]))
			// The fixture's running requests are not in its store, and its periods are long past.
			if to == nil || to.Scheme == "data" || seen[to.String()] || strings.Contains(to.Path, "0000a") || to.Query().Has("from") {
				continue
			}
			seen[to.String()] = true
			c.get(strings.TrimPrefix(to.String(), c.base), asBrowser...).want(http.StatusOK)
		}
	}
	if len(seen) < 50 {
		t.Errorf("only %d links", len(seen))
	}
}
