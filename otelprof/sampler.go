package otelprof

import (
	"context"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/engine"
)

// NewSampler returns a sampler that decides as base does, and tells a request the
// id of a trace that is dropped, which no processor sees. It is needed only where
// otelhttp is inside the middleware and callers send no traceparent. A nil base
// means parent-based, always on.
func NewSampler(prof *tailprof.Profiler, base sdktrace.Sampler) sdktrace.Sampler {
	if base == nil {
		base = sdktrace.ParentBased(sdktrace.AlwaysSample())
	}
	return sampler{base, engine.Of(prof)}
}

type sampler struct {
	sdktrace.Sampler
	engine *engine.Engine
}

func (s sampler) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	result := s.Sampler.ShouldSample(p)
	r := running(p.ParentContext, s.engine)
	if r == nil || result.Decision != sdktrace.Drop {
		return result
	}
	// The span has no id yet, so the caller's stands for it, as with a traceparent.
	caller := trace.SpanContextFromContext(p.ParentContext)
	if local := caller.IsValid() && !caller.IsRemote(); !local && standsFor(r, p.Kind, caller) {
		r.Adopt(trace.SpanFromContext(trace.ContextWithSpanContext(context.Background(), caller.WithTraceID(p.TraceID))))
	}
	return result
}
