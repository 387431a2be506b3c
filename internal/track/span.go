package track

import "go.opentelemetry.io/otel/trace"

// Trace returns the request's trace and span ids, which may be zero.
func (r *Request) Trace() (trace.TraceID, trace.SpanID) {
	r.mu.Lock()
	defer r.mu.Unlock()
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
			r.span, r.traceID, r.spanID, r.unlinked = span, sc.TraceID(), sc.SpanID(), true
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
