package otelprof_test

import (
	"context"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/otelprof"
)

func ExampleNewSpanProcessor() {
	prof, err := tailprof.New(tailprof.Config{BaseURL: "http://localhost:6060/profiles"})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()

	exporter := tracetest.NewNoopExporter() // or OTLP's
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithSpanProcessor(otelprof.NewSpanProcessor(prof, sdktrace.NewBatchSpanProcessor(exporter))),
		sdktrace.WithSampler(otelprof.NewSampler(prof, sdktrace.TraceIDRatioBased(0.01))),
	)
	if err := provider.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}
