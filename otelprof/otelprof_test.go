package otelprof

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func tracerWith(p sdktrace.SpanProcessor) trace.Tracer {
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(p)).Tracer("test")
}

func TestSpansAreOnTheTimeline(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	tracer := tracerWith(NewSpanProcessor(rig.Profiler))
	var root, query trace.Span
	r := rig.Profile(func(ctx context.Context) {
		execctx.From(ctx).Capture()
		ctx, root = tracer.Start(ctx, "import")
		defer root.End()
		time.Sleep(20 * time.Millisecond)
		_, query = tracer.Start(ctx, "query")
		time.Sleep(30 * time.Millisecond)
		query.SetName("SELECT orders")
		go query.End()
		proftest.Eventually(t, "the query has ended", func() bool { return !query.IsRecording() })
		tracer.Start(ctx, "forgotten")
		time.Sleep(20 * time.Millisecond)
	})
	if r.TraceID != root.SpanContext().TraceID().String() || r.SpanID != root.SpanContext().SpanID().String() {
		t.Errorf("the job has the ids %s and %s, not its first span's", r.TraceID, r.SpanID)
	}
	if len(r.Phases) != 3 {
		t.Fatalf("the phases are %+v", r.Phases)
	}
	span, phase := query.(sdktrace.ReadOnlySpan), r.Phases[1]
	if phase.Name != "SELECT orders" || phase.SpanID != span.SpanContext().SpanID().String() || phase.Start < 20*time.Millisecond ||
		phase.End-phase.Start != span.EndTime().Sub(span.StartTime()) {
		t.Errorf("a span of %v is the phase %+v", span.EndTime().Sub(span.StartTime()), phase)
	}
	if forgotten := r.Phases[2]; forgotten.End != r.Duration {
		t.Errorf("a span that never ended is %+v in a request of %v", forgotten, r.Duration)
	}
}

func TestSpansThatNeverEndLeakNothing(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	p := NewSpanProcessor(rig.Profiler).(*processor)
	tracer := tracerWith(p)
	var last weak.Pointer[request.Request]
	for range 2000 {
		_ = rig.Do(t.Context(), "job", func(ctx context.Context) error {
			last = weak.Make(request.From(ctx))
			for range 10 {
				tracer.Start(ctx, "forgotten")
			}
			return nil
		})
	}
	for i := range p.open.shards {
		if kept := len(p.open.shards[i].spans); kept > minSweep {
			t.Errorf("a shard keeps %d spans", kept)
		}
	}
	proftest.Eventually(t, "the last request is freed", func() bool { runtime.GC(); return last.Value() == nil })
	runtime.KeepAlive(p)
}

func TestARequestKeepsABoundedNumberOfSpans(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	exporter := tracetest.NewInMemoryExporter()
	tracer := tracerWith(NewSpanProcessor(rig.Profiler, sdktrace.NewSimpleSpanProcessor(exporter)))
	r := rig.Profile(func(ctx context.Context) {
		execctx.From(ctx).Capture()
		for range 1000 {
			_, span := tracer.Start(ctx, "query")
			span.End()
		}
	})
	var status struct{ Figures map[string]float64 }
	rig.JSON("/status?format=json", &status)
	if dropped := status.Figures["dropped_annotations"]; len(r.Phases) != 256 || dropped != 744 || len(exporter.GetSpans()) != 1000 {
		t.Errorf("%d phases, %v dropped, %d spans exported", len(r.Phases), dropped, len(exporter.GetSpans()))
	}
}

func TestSpansAndFlushesPassOnWithTheProfilerOff(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	batcher := sdktrace.NewBatchSpanProcessor(exporter, sdktrace.WithBatchTimeout(time.Hour))
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(NewSpanProcessor(nil, nil, batcher)), sdktrace.WithSampler(NewSampler(nil, nil)))
	_, span := provider.Tracer("test").Start(t.Context(), "work")
	span.End()
	if err := provider.ForceFlush(t.Context()); err != nil || len(exporter.GetSpans()) != 1 {
		t.Errorf("after a flush: %v, %d spans", err, len(exporter.GetSpans()))
	}
	// The exporter forgets its spans when it is shut down.
	if err := provider.Shutdown(t.Context()); err != nil || len(exporter.GetSpans()) != 0 {
		t.Errorf("after a shutdown: %v, %d spans", err, len(exporter.GetSpans()))
	}
}
