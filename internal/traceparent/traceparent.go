// Package traceparent reads the W3C traceparent header.
package traceparent

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Parse returns the caller's span from the header's values. It is not valid
// unless the first one is well formed, in either letter case.
func Parse(values []string) trace.SpanContext {
	if len(values) == 0 {
		return trace.SpanContext{}
	}
	carrier := only(strings.ToLower(strings.TrimSpace(values[0])))
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// only carries a traceparent and no tracestate.
type only string

func (o only) Get(key string) string {
	if key == "traceparent" {
		return string(o)
	}
	return ""
}

func (only) Set(string, string) {}
func (only) Keys() []string     { return []string{"traceparent"} }
