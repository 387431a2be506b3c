package request

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/header/traceparent"
)

// takeSpan takes the ids of the context's span, which outrank a traceparent.
func (r *Request) takeSpan(ctx context.Context) {
	span := trace.SpanFromContext(ctx)
	if sc := span.SpanContext(); sc.IsValid() {
		r.setIDs(sc)
	}
	if span.IsRecording() {
		r.span = span
	}
}

// readTraceparent parses the header, the first time that the ids are needed. The caller holds mu.
func (r *Request) readTraceparent() {
	if r.traceparent != "" {
		r.setIDs(traceparent.Parse(r.traceparent))
	}
}

// setIDs also drops the header, so that it cannot overwrite them later.
func (r *Request) setIDs(sc trace.SpanContext) {
	r.traceID, r.spanID, r.traceparent = sc.TraceID(), sc.SpanID(), ""
}

// Trace returns the request's trace and span ids, which may be zero.
func (r *Request) Trace() (trace.TraceID, trace.SpanID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readTraceparent()
	return r.traceID, r.spanID
}

// Span returns the request's own span if that is recording, or nil.
func (r *Request) Span() trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.span
}

// Adopt makes span the request's own if it has none, and reports whether it did.
func (r *Request) Adopt(span trace.Span) (adopted bool) {
	sc := span.SpanContext()
	r.update(func() {
		if adopted = r.span == nil; adopted {
			r.span, r.unlinked = span, true
			r.setIDs(sc)
		}
	})
	return adopted
}

// TakeAdoptedSpan returns the span that Adopt took, the first time that it is called.
func (r *Request) TakeAdoptedSpan() trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.unlinked {
		return nil
	}
	r.unlinked = false
	return r.span
}
