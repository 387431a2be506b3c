package middleware

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"
)

// route is what a router said before the request ran, so that a hung one has it too.
type route struct {
	pattern string
	// final means that the pattern left on the request can only be less exact,
	// as that of a chi router is if a sub-router's middleware copies the request.
	final bool
}

// FindRoute implements request.RouteFinder. A ServeMux that is the next handler
// leaves its pattern on the request, so only one that runs for long needs to ask it.
func (x *exchange) FindRoute(method, path string) string {
	r := &http.Request{Method: method, Host: x.host, URL: &url.URL{Path: path}}
	return cmp.Or(findRoute(x.handler.mux, r).pattern, x.route)
}

var chiContexts = sync.Pool{New: func() any { return chi.NewRouteContext() }}

func findRoute(router http.Handler, r *http.Request) route {
	routes, _ := router.(chi.Routes)
	if mux, ok := router.(*http.ServeMux); ok {
		if _, pattern := mux.Handler(r); pattern != "" {
			return route{pattern: routeOf(pattern, r)}
		}
	} else if running := chi.RouteContext(r.Context()); running != nil && running.Routes != nil {
		// Inside chi's Use. The running context is never read again: a handler
		// that has timed out may still be writing to it.
		routes = running.Routes
	}
	if routes != nil {
		if pattern := findInChi(routes, r); pattern != "" {
			return route{pattern: pattern, final: !strings.HasSuffix(pattern, "*")}
		}
	}
	return route{pattern: routeOf(r.Pattern, r)}
}

func findInChi(routes chi.Routes, r *http.Request) string {
	path := r.URL.RawPath
	if path == "" {
		path = r.URL.Path
	}
	scratch := chiContexts.Get().(*chi.Context)
	defer chiContexts.Put(scratch)
	defer scratch.Reset()
	pattern := routes.Find(scratch, r.Method, path)
	if len(pattern) > 1 {
		return strings.TrimSuffix(pattern, "/") // as chi itself reports it
	}
	return pattern
}

// routeOf returns a pattern without its method.
func routeOf(pattern string, r *http.Request) string {
	if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
		return "" // for this redirect ServeMux gives the raw path
	}
	_, route := splitPattern(pattern)
	return route
}

func splitPattern(pattern string) (method, route string) {
	isBlank := func(i int) bool { return pattern[i] == ' ' || pattern[i] == '\t' }
	for i := 0; i < len(pattern) && pattern[i] != '/'; i++ {
		if isBlank(i) {
			method = pattern[:i]
			for i < len(pattern) && isBlank(i) {
				i++
			}
			return method, pattern[i:]
		}
	}
	return "", pattern
}

// isWildcard reports whether a router further in may know a more exact route.
func isWildcard(route string) bool {
	return route == "" || strings.HasSuffix(route, "/") || strings.HasSuffix(route, "*")
}
