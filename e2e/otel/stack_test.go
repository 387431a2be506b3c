package otel

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/otelprof"
)

const (
	sla     = 200 * time.Millisecond // so the threshold is 100 ms
	slow    = 200 * time.Millisecond
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	spanID  = "00f067aa0ba902b7"
)

func dawdle() { time.Sleep(slow) }

// setup is how tailprof's processor is installed.
type setup int

const (
	noProcessor setup = iota
	apart             // beside the exporting processor
	wrapping          // round it, and with tailprof's sampler
)

// stack is a profiler and the real SDK.
type stack struct {
	*proftest.Rig
	t        *testing.T
	provider *sdktrace.TracerProvider
	exporter *tracetest.InMemoryExporter
}

func start(t *testing.T, config tailprof.Config, how setup, sampler sdktrace.Sampler) *stack {
	s := &stack{Rig: proftest.Start(t, config), t: t, exporter: tracetest.NewInMemoryExporter()}
	exporting := sdktrace.NewSimpleSpanProcessor(s.exporter)
	if how == wrapping {
		exporting, sampler = otelprof.NewSpanProcessor(s.Profiler, exporting), otelprof.NewSampler(s.Profiler, sampler)
	}
	s.provider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(exporting), sdktrace.WithSampler(sampler))
	if how == apart {
		s.provider.RegisterSpanProcessor(otelprof.NewSpanProcessor(s.Profiler))
	}
	return s
}

// linger dawdles until the profiler has seen that.
func (s *stack) linger() { s.Dwell("dawdle", dawdle) }

type exported struct {
	tracetest.SpanStub
	attributes map[string]string
}

// serverSpan waits for the next server span.
func (s *stack) serverSpan() (found exported) {
	s.t.Helper()
	proftest.Eventually(s.t, "a server span is exported", func() bool {
		for _, span := range s.exporter.GetSpans() {
			if span.SpanKind == trace.SpanKindServer {
				found = exported{span, map[string]string{}}
			}
		}
		return found.attributes != nil
	})
	s.exporter.Reset()
	for _, a := range found.Attributes {
		if _, twice := found.attributes[string(a.Key)]; twice {
			s.t.Errorf("the span has %s twice", a.Key)
		}
		found.attributes[string(a.Key)] = a.Value.AsString()
	}
	return found
}

// follow opens the span's URL, and checks that this is the profile of its request.
func (s *stack) follow(span exported) (profile proftest.Entry) {
	s.t.Helper()
	url := span.attributes["tailprof.profile.url"]
	if url == "" {
		s.t.Fatalf("the span has no link: %v", span.attributes)
	}
	r := s.Next()
	status, body := proftest.Get(s.t, url+"?format=json")
	if err := json.Unmarshal([]byte(body), &profile); err != nil || status != http.StatusOK {
		s.t.Fatalf("%s: status %d: %s", url, status, body)
	}
	if profile.ID != r.ID || profile.ID != span.attributes["tailprof.profile.id"] ||
		profile.TraceID != span.SpanContext.TraceID().String() || r.SpanID != span.SpanContext.SpanID().String() {
		s.t.Errorf("the span %v with %v opens %+v, of span %s", span.SpanContext, span.attributes, profile, r.SpanID)
	}
	return profile
}

func (e exported) expectUntouched(t *testing.T) {
	t.Helper()
	for key := range e.attributes {
		if strings.HasPrefix(key, "tailprof.") {
			t.Errorf("a fast request's span has %s", key)
		}
	}
}
