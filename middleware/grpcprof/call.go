package grpcprof

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/header/profilelink"
	"github.com/tailprof/tailprof/internal/header/traceparent"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// call is the state of one call, and its context. gRPC takes a context from us
// only before the request can begin, so this one gains the request's values later.
type call struct {
	context.Context
	server *server
	method string

	request  atomic.Pointer[request.Request] // nil until the call begins
	linkedAt atomic.Int64                    // the request's age when its span was last annotated
	silence  atomic.Pointer[time.Timer]      // of watchSilence

	// These are written before request is.
	labels        label.Saved
	clientStreams bool
	untilOpen     bool // a stream that is judged until it opens
}

type callKey struct{ engine *engine.Engine }

func (c *call) Value(key any) any {
	if key == (callKey{c.server.engine}) {
		return c
	}
	if r := c.request.Load(); r != nil {
		return r.Context().Value(key)
	}
	return c.Context.Value(key)
}

// String keeps fmt from reading the fields, which other goroutines write.
func (c *call) String() string { return "tailprof call " + c.method }

// begin runs on the handler's goroutine. ctx has what every stats handler added.
func (c *call) begin(ctx context.Context, event *stats.Begin) {
	s := c.server
	defer s.engine.RequestPath.Since(clock.Now())
	skip := s.skips(ctx, c.method)
	s.takeOver(request.From(c.Context))

	spec := request.Spec{Kind: request.GRPC, Method: "gRPC", Route: c.method, Path: c.method, RouteSLAs: s.slas}
	spec.Deadline, _ = ctx.Deadline()
	if event.IsClientStream && event.IsServerStream && !s.names(c.method) {
		// This may be the UnknownServiceHandler, whose methods clients make up.
		// The interceptor can tell.
		spec.Route = ""
	}
	if s.engine.ReadsHeaders() {
		spec.Header = c.header
	}
	// The request cannot derive from ctx, which will ask it for values.
	parent := c.Context
	if span := trace.SpanFromContext(ctx); span.SpanContext().IsValid() {
		parent = trace.ContextWithSpan(parent, span)
	} else {
		spec.Traceparent = traceparent.First(metadata.ValueFromIncomingContext(ctx, "traceparent"))
	}

	r := s.engine.Begin(parent, &spec)
	c.labels = r.Enter(c.Context)
	c.clientStreams = event.IsClientStream
	c.untilOpen = (event.IsClientStream || event.IsServerStream) && !s.streams[c.method]
	c.request.Store(r)
	if skip {
		r.Skip()
	} else if c.untilOpen {
		c.watchSilence(r)
	}
}

// takeOver ends the HTTP request that carries a call through Server.ServeHTTP,
// so that the call is one profile and its stream is not a slow HTTP request.
func (s *server) takeOver(outer *request.Request) {
	switch {
	case !s.engine.Owns(outer) || outer.Kind() != request.HTTP:
	case outer.Overdue(): // in the HTTP middleware, which only that profile shows
		outer.SetStatus("gRPC", false)
		s.engine.End(outer)
	default:
		outer.Skip()
	}
}

func (c *call) header(name string) string {
	if values := metadata.ValueFromIncomingContext(c.Context, name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// handle runs the handler, and lets its panic pass.
func (c *call) handle(ctx context.Context, handler func()) {
	returned := false
	defer func() {
		if !returned {
			c.request.Load().SetStatus(engine.StatusPanic, true)
		}
		c.request.Load().NoteCancellation() // before gRPC cancels the context itself
		c.linkSpan()
	}()
	request.Handle(handler)
	returned = true
	c.sendLink(ctx)
}

// sendLink tells a trusted caller where the profile will be, if there will be one.
func (c *call) sendLink(ctx context.Context) {
	if s := c.server; s.trusted != nil {
		if link := s.engine.LinkIfSlow(c.request.Load()); link != "" && s.engine.Ask("WithProfileLink", func() bool { return s.trusted(ctx) }) {
			_ = grpc.SetTrailer(ctx, metadata.Pairs(profilelink.GRPCTrailer, link)) // it fails if the caller has left
		}
	}
}

// linkSpan annotates the span while it is sure to be open: otelgrpc may hear of
// the call's end before we do. It does so again only if the verdict may have changed.
func (c *call) linkSpan() {
	r := c.request.Load()
	age, last := r.Age(), time.Duration(c.linkedAt.Load())
	if age > last+last/10 && c.server.engine.LinkSpan(r) {
		c.linkedAt.Store(int64(age))
	}
}

// end runs on the handler's goroutine, even if the handler did not return.
func (c *call) end(err error) {
	defer c.server.engine.RequestPath.Since(clock.Now())
	defer c.labels.Restore()
	defer c.stopWatching()
	r := c.request.Load()
	if err != nil && errors.Is(c.Err(), context.DeadlineExceeded) { // outside the handler, perhaps
		r.NoteCancellation()
	}
	r.SetStatus(status.Code(err).String(), false)
	c.server.engine.End(r)
}
