package engine

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
)

// LinkSpan annotates the span of a running request that is slow by now, and
// reports whether it did. It is for a span that may end before the request does.
func (e *Engine) LinkSpan(r *request.Request) bool {
	span := r.Span()
	if span == nil || !e.observes(r) || !r.Overdue() {
		return false
	}
	e.budget.Spend(budget.Measure(func() { e.annotate(span, r, true) }))
	return true
}

// SpanAttributes returns what is due to the span of a running request when that
// span ends. One that is nearly slow gets its link, as it may yet be saved.
func (e *Engine) SpanAttributes(r *request.Request) (attributes []attribute.KeyValue) {
	if e.observes(r) && r.Age() >= request.NearlySlow(r.Threshold()) {
		e.budget.Spend(budget.Measure(func() { attributes = e.attributes(r, r.Overdue()) }))
	}
	return attributes
}

func (e *Engine) observes(r *request.Request) bool { return !r.Ended() && !e.closed.Load() }

// linkAdoptedSpan links a span that will end out of our reach, before the
// request is known to be slow.
func (e *Engine) linkAdoptedSpan(r *request.Request) {
	if span := r.TakeAdoptedSpan(); span != nil {
		e.annotate(span, r, false)
	}
}

func (e *Engine) annotate(span trace.Span, r *request.Request, withVerdict bool) {
	err := safe.Call(func() error {
		if span.IsRecording() {
			span.SetAttributes(e.attributes(r, withVerdict)...)
		}
		return nil
	})
	if err != nil {
		e.pipeline.Fault("annotating a span", err)
	}
}

func (e *Engine) attributes(r *request.Request, withVerdict bool) []attribute.KeyValue {
	id := r.ID()
	attributes := []attribute.KeyValue{attribute.String("tailprof.profile.id", id), attribute.String("tailprof.profile.url", e.link(id))}
	if !withVerdict {
		return attributes
	}
	err := safe.Call(func() error {
		attributes = append(attributes, attribute.String("tailprof.verdict", e.pipeline.Brief(r).Verdict))
		return nil
	})
	if err != nil {
		e.pipeline.Fault("working out a span's verdict", err)
	}
	return attributes
}
