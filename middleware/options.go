package middleware

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request"
)

// Option changes what [HTTP] does.
type Option struct{ set func(*options) }

func (opt Option) apply(o *options) {
	if opt.set != nil {
		opt.set(o)
	}
}

type options struct {
	router    http.Handler
	slas      request.RouteSLAs
	skip      []func(*http.Request) bool
	trusted   func(*http.Request) bool
	deadlines deadlines
}

// WithRouter names the *http.ServeMux or chi router that will serve the request,
// for when other middleware stands between this and the router. Without it, such
// a request has no route while it runs, and none at all if that middleware
// copies the request.
func WithRouter(router http.Handler) Option {
	return Option{func(o *options) { o.router = router }}
}

// WithSLA gives a route its own SLA. Write the route as the router has it, with
// or without a method: "GET /orders/{id}" or "/orders/{id}". An SLA that is not
// positive is ignored.
func WithSLA(route string, sla time.Duration) Option {
	return Option{func(o *options) {
		if o.slas == nil {
			o.slas = request.RouteSLAs{}
		}
		method, pattern := splitPattern(strings.TrimSpace(route))
		o.slas[request.RouteKey{Method: strings.ToUpper(method), Route: pattern}] = sla
	}}
}

// WithSkip leaves out the requests for which skip returns true, such as long
// polls and health checks. It may be given more than once.
func WithSkip(skip func(*http.Request) bool) Option {
	return Option{func(o *options) {
		if skip != nil {
			o.skip = append(o.skip, skip)
		}
	}}
}

// WithProfileLink tells the callers for which trusted returns true where the
// profile of their request is, if it is slow by the time its header is written:
//
//	Server-Timing: tailprof;desc="https://admin.example/profiles/requests/00f067aa0ba902b7"
//
// A caller that uses [Transport] or [WatchTransport] shows the link under its call.
// The link gives away Config.BaseURL, and no more. By default no caller is told.
func WithProfileLink(trusted func(*http.Request) bool) Option {
	return Option{func(o *options) { o.trusted = trusted }}
}

func (h *handler) skips(r *http.Request) bool {
	return h.engine.Ask("WithSkip", func() bool {
		return slices.ContainsFunc(h.skip, func(skip func(*http.Request) bool) bool { return skip(r) })
	})
}
