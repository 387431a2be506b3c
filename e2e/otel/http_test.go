package otel

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

type order struct {
	name   string
	inside bool // otelhttp is inside tailprof's middleware
	setup  setup
}

var (
	outside = order{"otelhttp outside", false, noProcessor}
	inside  = order{"otelhttp inside", true, wrapping}
	orders  = []order{
		outside, inside,
		{"otelhttp outside, with the processor", false, wrapping},
		{"otelhttp inside, the processor apart", true, apart},
	}
)

func each(t *testing.T, orders []order, test func(*testing.T, order)) {
	for _, o := range orders {
		t.Run(o.name, func(t *testing.T) { test(t, o) })
	}
}

// serve returns the URL of a route that runs handler.
func (s *stack) serve(o order, handler http.HandlerFunc) string {
	mux := http.NewServeMux()
	mux.Handle("GET /orders/{id}", handler)
	traced := otelhttp.NewMiddleware("shop", otelhttp.WithTracerProvider(s.provider),
		otelhttp.WithPropagators(propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, b3.New())))
	if o.inside {
		return s.Serve(traced(mux), middleware.WithRouter(mux)) + "/orders/7"
	}
	return proftest.Serve(s.t, traced(middleware.HTTP(s.Profiler)(mux))) + "/orders/7"
}

func slowly(http.ResponseWriter, *http.Request) { dawdle() }

func TestTheSpansURLOpensItsProfile(t *testing.T) {
	each(t, orders, func(t *testing.T, o order) {
		s := start(t, tailprof.Config{SLA: sla}, o.setup, nil)
		proftest.Get(t, s.serve(o, func(http.ResponseWriter, *http.Request) { s.linger() }))
		span := s.serverSpan()
		// Both have the route, though each copies the request.
		if profile := s.follow(span); profile.Name != "GET /orders/{id}" || span.attributes["http.route"] != "/orders/{id}" && span.Name != profile.Name {
			t.Errorf("the profile is named %q and the span %q, with %v", profile.Name, span.Name, span.attributes)
		}
		if verdict := span.attributes["tailprof.verdict"]; o.setup != apart && !strings.Contains(verdict, "sleeping at stack_test.go") {
			t.Errorf("the span's verdict is %q", verdict)
		}
	})
}

func TestAFastRequestsSpanIsLeftAlone(t *testing.T) {
	each(t, orders, func(t *testing.T, o order) {
		s := start(t, tailprof.Config{SLA: time.Hour}, o.setup, nil)
		proftest.Get(t, s.serve(o, func(http.ResponseWriter, *http.Request) {}))
		s.serverSpan().expectUntouched(t)
	})
}

func TestARequestThatIsSlowAtTheLastMomentIsLinked(t *testing.T) {
	each(t, []order{outside, inside}, func(t *testing.T, o order) {
		for name, last := range map[string]func(*execctx.Context){
			"forced":    (*execctx.Context).Capture,
			"just slow": func(c *execctx.Context) { c.SetSLA(2 * time.Millisecond) },
		} {
			t.Run(name, func(t *testing.T) {
				s := start(t, tailprof.Config{SLA: time.Hour}, o.setup, nil)
				url := s.serve(o, func(_ http.ResponseWriter, r *http.Request) {
					proftest.Spin(time.Millisecond)
					last(execctx.From(r.Context()))
				})
				for range 3 {
					proftest.Get(t, url)
					s.follow(s.serverSpan())
				}
			})
		}
	})
}

func TestAnyPropagatorGivesTheTraceID(t *testing.T) {
	each(t, []order{outside, inside}, func(t *testing.T, o order) {
		s := start(t, tailprof.Config{SLA: sla}, o.setup, nil)
		proftest.Get(t, s.serve(o, slowly), "b3", traceID+"-"+spanID+"-1")
		if profile := s.follow(s.serverSpan()); profile.TraceID != traceID {
			t.Errorf("the trace id is %q", profile.TraceID)
		}
	})
}

func TestATraceThatIsNotSampledStillGetsItsProfile(t *testing.T) {
	each(t, orders, func(t *testing.T, o order) {
		s := start(t, tailprof.Config{SLA: sla}, o.setup, sdktrace.NeverSample())
		url := s.serve(o, func(w http.ResponseWriter, r *http.Request) {
			dawdle()
			fmt.Fprint(w, trace.SpanContextFromContext(r.Context()).TraceID())
		})
		headers := [][]string{{"traceparent", "00-" + traceID + "-" + spanID + "-00"}, {"b3", traceID + "-" + spanID + "-0"}, nil}
		if o.setup == apart {
			headers = headers[:1] // the others need the sampler
		}
		for _, header := range headers {
			_, want := proftest.Get(t, url, header...)
			if r := s.Next(); r.TraceID != want {
				t.Errorf("with %q the trace id is %q, want %s", header, r.TraceID, want)
			}
		}
		if spans := s.exporter.GetSpans(); len(spans) > 0 {
			t.Errorf("exported %+v", spans)
		}
	})
}

func TestWithNoSDKTheTraceparentCounts(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: sla})
	profiled := middleware.HTTP(rig.Profiler)(http.HandlerFunc(slowly))
	for _, h := range []http.Handler{profiled, otelhttp.NewHandler(profiled, "shop")} {
		proftest.Get(t, proftest.Serve(t, h), "traceparent", "00-"+traceID+"-"+spanID+"-01")
		if r := rig.Next(); r.TraceID != traceID || r.SpanID != spanID {
			t.Errorf("the ids are %q and %q", r.TraceID, r.SpanID)
		}
	}
}

func TestChildSpansArePhasesButTheServerSpanIsNot(t *testing.T) {
	each(t, orders[1:], func(t *testing.T, o order) {
		s := start(t, tailprof.Config{SLA: sla}, o.setup, nil)
		proftest.Get(t, s.serve(o, func(_ http.ResponseWriter, r *http.Request) {
			_, span := s.provider.Tracer("shop").Start(r.Context(), "SELECT orders")
			defer span.End()
			dawdle()
		}))
		if phases := s.Next().Phases; len(phases) != 1 || phases[0].Name != "SELECT orders" || phases[0].End-phases[0].Start < slow {
			t.Errorf("the phases are %+v", phases)
		}
	})
}

func TestAHandlersOwnRootSpanDoesNotReplaceTheCallersTrace(t *testing.T) {
	s := start(t, tailprof.Config{SLA: sla}, wrapping, nil)
	proftest.Get(t, s.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, span := s.provider.Tracer("shop").Start(r.Context(), "SELECT orders")
		defer span.End()
		dawdle()
	})), "traceparent", "00-"+traceID+"-"+spanID+"-01")
	if r := s.Next(); r.TraceID != traceID || len(r.Phases) != 1 {
		t.Errorf("trace %s, phases %+v", r.TraceID, r.Phases)
	}
}
