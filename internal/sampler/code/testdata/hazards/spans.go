//go:build spans

package main

import (
	"context"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

func init() {
	uses = append(uses, func() { sdk.NewTracerProvider().Tracer("").Start(context.Background(), "span") })
}
