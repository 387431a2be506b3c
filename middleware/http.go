// Package middleware profiles the requests of a net/http handler or a chi router.
package middleware

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/header/traceparent"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// HTTP returns middleware that makes each request known to prof. Wrap the whole
// handler with it, or pass it to chi's Use. With otelhttp, put that outside.
//
// The handler behaves as it does bare: its ResponseWriter keeps its optional
// interfaces, and its panics pass through. A request stops being judged when it
// is hijacked, or first flushes a text/event-stream.
//
// Put it inside h2c.NewHandler, which serves its requests past all that is outside.
// http.MaxBytesReader closes the connection only if it is given the server's own
// writer, so http.MaxBytesHandler belongs outside.
func HTTP(prof *tailprof.Profiler, opts ...Option) func(http.Handler) http.Handler {
	e := engine.Of(prof)
	var o options
	for _, opt := range opts {
		opt.apply(&o)
	}
	if !e.Off() {
		o.deadlines.malformed = e.Stats().Counter(engine.MalformedDeadlines, "")
	}
	return func(next http.Handler) http.Handler {
		if e.Off() {
			return o.deadlines.enforceOnly(next)
		}
		h := &handler{engine: e, options: o, next: next}
		if h.router == nil {
			h.router = next
			if mux, ok := next.(*http.ServeMux); ok && h.slas == nil {
				h.mux = mux
			}
		}
		return h
	}
}

type handler struct {
	options
	engine *engine.Engine
	next   http.Handler
	mux    *http.ServeMux // next, if routes can wait; see FindRoute
}

// exchange is the state of one request. It fills a size class of the allocator.
type exchange struct {
	handler *handler
	request *request.Request
	writer  http.ResponseWriter // the server's
	outer   *http.Request       // the server's
	host    string              // outer's, for FindRoute
	route   string              // as known at the start

	returned   bool
	linked     bool // the caller is to be told where the profile is
	finalRoute bool // see route
	// This is set before the header is written, after which a handler may write,
	// flush and set trailers on several goroutines.
	response atomic.Uint32

	inner http.Request // our copy, with our context
}

// The values of exchange.response.
const (
	noHeader = iota
	plainResponse
	eventStream
)

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := clock.Now()
	spec := request.Spec{Kind: request.HTTP}
	ctx := r.Context()
	if h.deadlines.on {
		var cancel context.CancelFunc
		spec.Deadline = h.deadlines.read(r.Header)
		ctx, cancel = h.deadlines.enforce(ctx, spec.Deadline)
		defer cancel()
	}
	if req := h.earlierPass(ctx, r); req != nil {
		h.serveAgain(w, r.WithContext(ctx), r, req)
		return
	}

	x := new(exchange)
	x.handler, x.writer, x.outer, x.host = h, w, r, r.Host
	spec.Method, spec.Path, spec.RouteSLAs = engine.KnownMethod(r.Method), r.URL.Path, h.slas
	spec.Traceparent = traceparent.First(r.Header["Traceparent"])
	if h.mux != nil && r.URL.RawPath == "" && spec.Method == r.Method {
		spec.Finder, x.route = x, routeOf(r.Pattern, r)
	} else {
		found := findRoute(h.router, r)
		spec.Route, x.route, x.finalRoute = found.pattern, found.pattern, found.final
	}
	if h.engine.ReadsHeaders() {
		var headers engine.Headers
		headers.Lend(func(name string) string { return header(r, name) })
		defer headers.Return()
		spec.Header = headers.Get
	}
	skip := h.skip != nil && h.skips(r)
	if skip && (r.Method == "PRI" || r.Header["Http2-Settings"] != nil) {
		ctx = context.WithValue(ctx, opensH2C{}, true)
	}
	x.linked = h.trusted != nil && h.engine.Ask("WithProfileLink", func() bool { return h.trusted(r) })
	x.request = h.engine.Begin(ctx, &spec)
	if skip {
		// It still gets a context, by which /profiles knows the public port.
		x.request.Skip()
	}
	x.inner = *r.WithContext(x.request.Context())
	shareTrailers(r, &x.inner)

	defer x.finish(x.request.Enter(ctx))
	watched := x.watch()
	h.engine.RequestPath.Since(began)
	request.Handle(func() { h.next.ServeHTTP(watched, &x.inner) })
	x.returned = true
}

// opensH2C marks the context of a skipped request that may open an h2c connection.
type opensH2C struct{}

// earlierPass returns the request that r already is, if it has passed this
// profiler's middleware before. The requests on an h2c connection only inherit the
// context of the one that opened it, which ended when it was hijacked.
func (h *handler) earlierPass(ctx context.Context, r *http.Request) *request.Request {
	req := request.From(ctx)
	if !h.engine.Owns(req) || req.Kind() != request.HTTP {
		return nil
	}
	if req.Ended() && (!req.Outcome().Skipped || r.ProtoMajor == 2 && ctx.Value(opensH2C{}) != nil) {
		return nil
	}
	return req
}

// serveAgain handles a request that has passed this profiler's middleware before.
// It stays one request, which gains this middleware's options.
func (h *handler) serveAgain(w http.ResponseWriter, inner, outer *http.Request, req *request.Request) {
	if inner.URL.Path == req.Path() || isWildcard(req.Route()) {
		if found := findRoute(h.router, inner).pattern; found != "" && isWildcard(req.Route()) {
			req.RouteFound(found)
		}
		req.DefaultSLA(h.slas.For(req.Method(), req.Route()))
		if h.skips(inner) {
			req.Skip()
		}
	}
	shareTrailers(outer, inner)
	defer handBack(outer, inner)
	h.next.ServeHTTP(w, inner)
}

func (x *exchange) finish(labels label.Saved) {
	e := x.handler.engine
	defer e.RequestPath.Since(clock.Now())
	if !x.returned {
		x.request.SetStatus(engine.StatusPanic, true)
	} else if x.response.Load() == noHeader {
		x.sendLink()
	}
	x.takeRoute()
	e.End(x.request)
	handBack(x.outer, &x.inner)
	labels.Restore()
}

// takeRoute takes the pattern that a router left on our copy of the request.
func (x *exchange) takeRoute() {
	if x.inner.Pattern == x.outer.Pattern || x.finalRoute {
		return
	}
	if found := routeOf(x.inner.Pattern, &x.inner); found != "" && found != x.route {
		x.request.RouteFound(found)
	}
}

func header(r *http.Request, name string) string {
	if http.CanonicalHeaderKey(name) == "Host" { // the server moves it
		return r.Host
	}
	return r.Header.Get(name)
}
