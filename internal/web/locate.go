package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
)

// route is a path below the mount point, without its argument.
type route string

const (
	listRoute      route = ""
	requestRoute   route = "requests"
	fileRoute      route = "files"
	assetRoute     route = "assets"
	liveRoute      route = "live"
	groupsRoute    route = "groups"
	incidentsRoute route = "incidents"
	statusRoute    route = "status"
	loginRoute     route = "login"

	outsideRoute route = "/" // the server's root, which leads to /profiles/
	unknownRoute route = "?"
)

// location is where a request points.
type location struct {
	route route
	arg   string
	// base leads from the request's URL to the mount point. It is relative, so
	// links also survive a proxy that adds or removes a prefix.
	base string
	// atMount is set for the mount point itself, whose last segment a proxy may hide.
	atMount bool
}

// locate finds the route from the end of the path, since a handler is not told
// where it is mounted.
func locate(r *http.Request) location {
	asked := r.URL.EscapedPath()
	if u, err := url.ParseRequestURI(r.RequestURI); err == nil {
		asked = u.EscapedPath() // as it was before any StripPrefix
	}
	parts := segments(asked)
	n := len(parts)
	if n == 0 {
		return location{route: outsideRoute, base: "./", atMount: true}
	}
	slash := strings.HasSuffix(asked, "/")
	at := func(route route, arg string, depth int) location {
		l := location{route, arg, "./" + parts[n-1] + "/", depth == 0}
		if slash {
			depth++
		}
		if depth > 0 {
			l.base = "./" + strings.Repeat("../", depth-1)
		}
		return l
	}

	known := knownPrefix(r, n)
	below := parts[known:]

	if len(below) >= 2 {
		if r := route(parts[n-2]); r == requestRoute || r == incidentsRoute || r == fileRoute || r == assetRoute {
			if arg, err := url.PathUnescape(parts[n-1]); err == nil && arg != "profiles" {
				return at(r, arg, 2)
			}
		}
	}
	if len(below) >= 1 {
		switch r := route(parts[n-1]); r {
		case liveRoute, groupsRoute, incidentsRoute, statusRoute, loginRoute:
			return at(r, "", 1)
		case requestRoute:
			return at(listRoute, "", 1)
		}
	}
	named := slices.Index(parts, "profiles")
	switch {
	case len(below) == 0 || parts[n-1] == "profiles":
		return at(listRoute, "", 0)
	case named >= 0:
		return at(unknownRoute, "", n-1-named)
	case !slash && (known > 0 || strings.Contains(parts[n-1], ".")): // such as /favicon.ico
		return at(unknownRoute, "", len(below))
	}
	return at(listRoute, "", 0) // behind a router that leaves no sign of its prefix
}

// knownPrefix returns how many of a path's n segments are certainly the mount
// point: those that were stripped, or that a router matched on its way here.
func knownPrefix(r *http.Request, n int) int {
	known := n - len(segments(r.URL.EscapedPath()))
	if _, pattern, ok := strings.Cut(r.Pattern, "/"); ok && strings.HasSuffix(strings.TrimSuffix(pattern, "*"), "/") {
		known = max(known, len(segments(strings.TrimSuffix(pattern, "*"))))
	}
	if routing := chi.RouteContext(r.Context()); routing != nil && routing.RoutePath != "" {
		known = max(known, n-len(segments(routing.RoutePath)))
	}
	return min(max(known, 0), n)
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// path returns the location relative to the mount point.
func (l location) path() string {
	switch {
	case l.route == outsideRoute || l.route == unknownRoute:
		return ""
	case l.arg != "":
		return string(l.route) + "/" + url.PathEscape(l.arg)
	}
	return string(l.route)
}
