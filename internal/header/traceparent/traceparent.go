// Package traceparent reads the W3C traceparent header.
package traceparent

import (
	"context"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// First returns the one of a header's values that counts.
func First(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// Parse returns the caller's span. It is not valid unless the value is well
// formed, in either letter case.
func Parse(value string) trace.SpanContext {
	carrier := only(withoutNewFlags(strings.ToLower(strings.TrimSpace(value))))
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// withoutNewFlags clears the flags that are not defined yet. OpenTelemetry refuses
// a header with one, but its ids are as good as any.
func withoutNewFlags(value string) string {
	const at, known = 53, 3
	if len(value) != at+2 {
		return value
	}
	flags, err := strconv.ParseUint(value[at:], 16, 8)
	if err != nil || flags <= known {
		return value
	}
	return value[:at] + "0" + strconv.FormatUint(flags&known, 16)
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
