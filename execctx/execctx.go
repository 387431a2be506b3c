// Package execctx gives a handler its execution context: the request as
// tailprof sees it.
package execctx

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/request"
)

// Context is a profiled request, or a child of one. Its methods are safe for
// concurrent use, on nil and on the zero value. Once the request has ended,
// its setters do nothing.
type Context struct{ scope *request.Scope }

// From returns the innermost execution context of ctx, or nil if there is none.
func From(ctx context.Context) *Context {
	scope := request.ScopeFrom(ctx)
	if scope == nil {
		return nil
	}
	return scope.Public(func() any { return &Context{scope} }).(*Context)
}

// request returns nil for nil and for the zero value.
func (c *Context) request() *request.Request {
	if c == nil {
		return nil
	}
	return c.scope.Request()
}

// ID returns the request's id, by which /profiles/requests/{id} finds it.
func (c *Context) ID() string {
	if c.request() == nil {
		return ""
	}
	return c.request().ID()
}

// Name returns the name of the child context, or else of the request.
func (c *Context) Name() string {
	if c.request() == nil {
		return ""
	}
	return c.scope.Name()
}

// TraceID returns the id of the request's trace: that of the active
// OpenTelemetry span, or else the one in the traceparent header. It is zero if
// there is neither.
func (c *Context) TraceID() (id trace.TraceID) {
	if c.request() != nil {
		id, _ = c.request().Trace()
	}
	return id
}

// SpanID returns the id of the request's span. Where the ids came from a
// traceparent header, that is the caller's span.
func (c *Context) SpanID() (id trace.SpanID) {
	if c.request() != nil {
		_, id = c.request().Trace()
	}
	return id
}

// Deadline returns the earliest of the context's deadline at the start and the
// one that the caller sent. It is only observed: nothing is cancelled when it passes.
func (c *Context) Deadline() (deadline time.Time, ok bool) {
	if c.request() == nil {
		return time.Time{}, false
	}
	return c.scope.Deadline()
}

// Remaining returns the time to the deadline, which is negative once that has passed.
func (c *Context) Remaining() (left time.Duration, ok bool) {
	deadline, ok := c.Deadline()
	if !ok {
		return 0, false
	}
	return time.Until(deadline), true
}

// SetRoute names the request's route, for routers that tailprof cannot ask.
// Pass a pattern such as "/orders/:id", never a raw path. An empty route is ignored.
func (c *Context) SetRoute(route string) {
	if c.request() != nil && route != "" {
		c.request().SetRoute(route)
	}
}

// SetStatus sets the request's status, in place of the HTTP or gRPC one.
func (c *Context) SetStatus(status string) {
	if c.request() != nil {
		c.request().SetStatus(status, true)
	}
}

// SetSLA gives this request its own SLA. One that is not positive is ignored.
func (c *Context) SetSLA(sla time.Duration) {
	if c.request() != nil {
		c.request().SetSLA(sla)
	}
}

// SetTag adds a fact to the request's report. A request keeps 32 tags, with keys
// of up to 200 bytes and values of up to 512.
func (c *Context) SetTag(key, value string) {
	if c.request() != nil {
		c.request().SetTag(key, value)
	}
}

// Skip stops sampling the request, and keeps it out of every list and
// aggregate. Use it for a long poll.
func (c *Context) Skip() {
	if c.request() != nil {
		c.request().Skip()
	}
}

// Capture has the request sampled from now on, and saved however fast it is.
func (c *Context) Capture() {
	if c.request() != nil {
		c.request().Force()
	}
}

// Attach counts the calling goroutine, such as a pool's worker, as working for
// the request of ctx. Call detach on the same goroutine when that work is done.
// Goroutines that a request starts need no attaching. With no request in ctx,
// Attach does nothing.
func Attach(ctx context.Context) (detach func()) { return request.ScopeFrom(ctx).Attach() }

// Child begins a named phase of the request of ctx, on the calling goroutine.
// Its samples count for the request, and the report shows the phase on the
// timeline. Call end on the same goroutine.
//
// A positive timeout applies to the returned context as in context.WithTimeout,
// with or without a request. The child's deadline is never later than its parent's.
func Child(ctx context.Context, name string, timeout time.Duration) (child context.Context, end func()) {
	if timeout <= 0 {
		return request.ScopeFrom(ctx).Child(ctx, name)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	child, endPhase := request.ScopeFrom(ctx).Child(ctx, name)
	return child, func() {
		endPhase()
		cancel()
	}
}
