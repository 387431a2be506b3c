package otel

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

func (s *stack) serveGRPC(otelFirst bool, service grpctest.Service, more ...grpc.ServerOption) grpctest.Client {
	traced := []grpc.ServerOption{grpc.StatsHandler(otelgrpc.NewServerHandler(otelgrpc.WithTracerProvider(s.provider), otelgrpc.WithPropagators(b3.New())))}
	profiled := grpcprof.ServerOptions(s.Profiler)
	if otelFirst {
		return grpctest.Start(s.t, service, slices.Concat(traced, profiled, more)...)
	}
	return grpctest.Start(s.t, service, slices.Concat(profiled, traced, more)...)
}

func eitherOrder(t *testing.T, test func(t *testing.T, otelFirst bool)) {
	t.Run("otelgrpc first", func(t *testing.T) { test(t, true) })
	t.Run("otelgrpc last", func(t *testing.T) { test(t, false) })
}

type slowEncoder struct {
	encoding.CodecV2
	linger func()
}

func (c slowEncoder) Marshal(v any) (mem.BufferSlice, error) {
	c.linger()
	return c.CodecV2.Marshal(v)
}

func nothing(context.Context) error { return nil }

func TestASlowCallsSpanHasItsLinkAndVerdict(t *testing.T) {
	var s *stack
	linger, giveUp := func() { s.linger() }, make(chan context.CancelFunc, 1)
	call := func(ctx context.Context, c grpctest.Client) error { return c.Call(ctx) }
	for name, c := range map[string]struct {
		service grpctest.Service
		opts    []grpc.ServerOption
		call    func(context.Context, grpctest.Client) error
	}{
		"in the handler": {service: grpctest.Service{Unary: func(context.Context) error { linger(); return nil }}, call: call},
		"in encoding": {
			grpctest.Service{Unary: nothing}, []grpc.ServerOption{grpc.ForceServerCodecV2(slowEncoder{encoding.GetCodecV2(proto.Name), linger})}, call,
		},
		"until the client gives up": {
			service: grpctest.Service{Unary: func(ctx context.Context) error { linger(); (<-giveUp)(); <-ctx.Done(); return ctx.Err() }},
			call: func(ctx context.Context, c grpctest.Client) error {
				ctx, cancel := context.WithCancel(ctx)
				giveUp <- cancel
				_ = c.Call(ctx)
				return nil
			},
		},
		"before a stream opens": {
			service: grpctest.Service{ServerStream: func(s grpc.ServerStream) error { linger(); return s.SendHeader(nil) }},
			call: func(ctx context.Context, c grpctest.Client) error {
				_, err := c.StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))
				return err
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			eitherOrder(t, func(t *testing.T, otelFirst bool) {
				s = start(t, tailprof.Config{SLA: sla}, noProcessor, nil)
				client := s.serveGRPC(otelFirst, c.service, c.opts...)
				if err := c.call(metadata.AppendToOutgoingContext(t.Context(), "b3", traceID+"-"+spanID+"-1"), client); err != nil {
					t.Fatal(err)
				}
				span := s.serverSpan()
				if profile := s.follow(span); profile.TraceID != traceID {
					t.Errorf("the trace id is %q", profile.TraceID)
				}
				if verdict := span.attributes["tailprof.verdict"]; !strings.Contains(verdict, "sleeping at stack_test.go") {
					t.Errorf("the span's verdict is %q", verdict)
				}
			})
		})
	}
}

func TestAFastCallKeepsItsSpanAsItIs(t *testing.T) {
	eitherOrder(t, func(t *testing.T, otelFirst bool) {
		s := start(t, tailprof.Config{SLA: time.Hour}, wrapping, nil)
		seen := make(chan trace.SpanContext, 1)
		client := s.serveGRPC(otelFirst, grpctest.Service{Unary: func(ctx context.Context) error {
			seen <- trace.SpanContextFromContext(ctx)
			return nil
		}})
		if err := client.Call(t.Context()); err != nil {
			t.Fatal(err)
		}
		span := s.serverSpan()
		span.expectUntouched(t)
		if got := <-seen; !got.Equal(span.SpanContext) {
			t.Errorf("the handler had the span %v, not %v", got, span.SpanContext)
		}
	})
}

func TestACallThatIsNotSampledStillGetsItsProfile(t *testing.T) {
	eitherOrder(t, func(t *testing.T, otelFirst bool) {
		s := start(t, tailprof.Config{SLA: sla}, noProcessor, nil)
		client := s.serveGRPC(otelFirst, grpctest.Service{Unary: func(context.Context) error { dawdle(); return nil }})
		if err := client.Call(metadata.AppendToOutgoingContext(t.Context(), "b3", traceID+"-"+spanID+"-0")); err != nil {
			t.Fatal(err)
		}
		if r := s.Next(); r.TraceID != traceID || len(s.exporter.GetSpans()) > 0 {
			t.Errorf("trace %q, %d spans exported", r.TraceID, len(s.exporter.GetSpans()))
		}
	})
}
