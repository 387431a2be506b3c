// Package otelprof connects a profiler to OpenTelemetry's SDK. It is optional:
// without it, a slow request's span gets its link as long as that span starts
// outside tailprof's middleware.
package otelprof

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// NewSpanProcessor returns a processor that puts a request's spans on its
// timeline. A request that began without a span, as it does where otelhttp is
// inside the middleware, takes the first server span as its own. A client span
// becomes a call, unless one of tailprof's wrappers records that call too.
//
// Pass the exporting processor as next, in place of registering it. Such a span
// then always reaches it with the link and the verdict. Processors that are
// registered apart get the link only if the sampler saw the request near its
// threshold, and never the verdict: the SDK has no hook just before a span ends.
func NewSpanProcessor(prof *tailprof.Profiler, next ...sdktrace.SpanProcessor) sdktrace.SpanProcessor {
	return &processor{
		engine: engine.Of(prof),
		next:   slices.DeleteFunc(slices.Clone(next), func(p sdktrace.SpanProcessor) bool { return p == nil }),
	}
}

type processor struct {
	engine *engine.Engine
	next   []sdktrace.SpanProcessor
	open   openSpans
}

func (p *processor) OnStart(parent context.Context, span sdktrace.ReadWriteSpan) {
	if r := running(parent, p.engine); r != nil {
		id := span.SpanContext()
		own := standsFor(r, span.SpanKind(), span.Parent()) && r.Adopt(span)
		entry, name := openSpan{own: own}, span.Name()
		if span.SpanKind() == trace.SpanKindClient && !own {
			call := callOf(span)
			entry.call, entry.vague, name = p.beginCall(r, span, call), call.Kind == otherClient, phaseName(name, call)
		}
		// A server span covers the whole request, so it would tell nothing as a phase.
		phase := (!own || span.SpanKind() != trace.SpanKindServer) && r.BeginSpan(id.SpanID(), name, span.StartTime())
		if own || phase || entry.call.Recording() {
			p.open.add(id, r, entry)
		}
	}
	for _, next := range p.next {
		next.OnStart(parent, span)
	}
}

// beginCall records nothing for a span that is a step of its parent's call.
func (p *processor) beginCall(r *request.Request, span sdktrace.ReadOnlySpan, call calls.Spec) calls.Call {
	parent := p.open.get(span.Parent())
	if parent.call.Recording() && (!parent.vague || call.Kind == otherClient) {
		return calls.Call{}
	}
	parent.call.Discard()
	return r.User().Calls.BeginTraced(call, max(r.Start(), min(clock.Of(span.StartTime()), clock.Now())))
}

func (p *processor) OnEnd(span sdktrace.ReadOnlySpan) {
	if r, entry := p.open.take(span.SpanContext()); r != nil {
		name := span.Name()
		if span.SpanKind() == trace.SpanKindClient && !entry.own {
			call := callOf(span)
			entry.call.EndTraced(call, min(clock.Of(span.EndTime()), clock.Now()), span.Status().Code == codes.Error)
			name = phaseName(name, call)
		}
		r.EndSpan(span.SpanContext().SpanID(), name, span.EndTime())
		if entry.own && len(p.next) > 0 {
			span = withAttributes(span, p.engine.SpanAttributes(r))
		}
	}
	for _, next := range p.next {
		next.OnEnd(span)
	}
}

func (p *processor) Shutdown(ctx context.Context) error {
	return p.each(ctx, sdktrace.SpanProcessor.Shutdown)
}

func (p *processor) ForceFlush(ctx context.Context) error {
	return p.each(ctx, sdktrace.SpanProcessor.ForceFlush)
}

func (p *processor) each(ctx context.Context, do func(sdktrace.SpanProcessor, context.Context) error) (err error) {
	for _, next := range p.next {
		err = errors.Join(err, do(next, ctx))
	}
	return err
}

// running returns the request of ctx if e is judging it.
func running(ctx context.Context, e *engine.Engine) *request.Request {
	if r := request.From(ctx); !e.Off() && e.Owns(r) && !r.Ended() {
		return r
	}
	return nil
}

// standsFor reports whether a span that starts inside a request is one for the
// whole of it. A handler's query is not, even where it starts a trace.
func standsFor(r *request.Request, kind trace.SpanKind, parent trace.SpanContext) bool {
	if r.Kind() != request.Job {
		return kind == trace.SpanKindServer
	}
	if kind == trace.SpanKindServer || kind == trace.SpanKindConsumer {
		return true
	}
	traceID, _ := r.Trace()
	return !traceID.IsValid() && (!parent.IsValid() || parent.IsRemote())
}

// annotated is a span that has ended, with other attributes.
type annotated struct {
	sdktrace.ReadOnlySpan
	attributes []attribute.KeyValue
}

func (s annotated) Attributes() []attribute.KeyValue { return s.attributes }

func withAttributes(span sdktrace.ReadOnlySpan, added []attribute.KeyValue) sdktrace.ReadOnlySpan {
	if len(added) == 0 {
		return span
	}
	kept := slices.DeleteFunc(slices.Clone(span.Attributes()), func(old attribute.KeyValue) bool {
		return slices.ContainsFunc(added, func(a attribute.KeyValue) bool { return a.Key == old.Key })
	})
	return annotated{span, append(kept, added...)}
}
