package otelprof

import (
	"maps"
	"sync"
	"weak"

	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
)

// openSpans finds the request of a span that ends, since OnEnd has no context.
// A request has a cap on its spans, and those that outlive it are swept out, so
// the size follows the running requests even if no span ever ends.
type openSpans struct{ shards [16]shard }

type shard struct {
	mu      sync.Mutex
	spans   map[spanKey]openSpan
	sweepAt int
}

type spanKey struct {
	trace trace.TraceID
	span  trace.SpanID
}

type openSpan struct {
	request weak.Pointer[request.Request] // so that it is freed without waiting for a sweep
	own     bool
	call    calls.Call // of a client span
	// vague is set if the call follows no convention, so that one inside it tells more.
	vague bool
}

const minSweep = 64

func (o *openSpans) locate(id trace.SpanContext) (*shard, spanKey) {
	key := spanKey{id.TraceID(), id.SpanID()}
	return &o.shards[int(key.span[len(key.span)-1])%len(o.shards)], key
}

func (o *openSpans) add(id trace.SpanContext, r *request.Request, entry openSpan) {
	entry.request = weak.Make(r)
	s, key := o.locate(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spans == nil {
		s.spans = map[spanKey]openSpan{}
	}
	if len(s.spans) >= s.sweepAt {
		maps.DeleteFunc(s.spans, func(_ spanKey, span openSpan) bool { return span.request.Value().Ended() })
		s.sweepAt = max(2*len(s.spans), minSweep)
	}
	s.spans[key] = entry
}

// get returns the zero value for a span that is not open.
func (o *openSpans) get(id trace.SpanContext) openSpan {
	s, key := o.locate(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spans[key]
}

// take forgets a span, and returns its request or nil.
func (o *openSpans) take(id trace.SpanContext) (*request.Request, openSpan) {
	s, key := o.locate(id)
	s.mu.Lock()
	entry := s.spans[key]
	delete(s.spans, key)
	s.mu.Unlock()
	return entry.request.Value(), entry
}
