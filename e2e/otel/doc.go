// Package otel tests tailprof with OpenTelemetry's SDK and its HTTP and gRPC instrumentation.
package otel
