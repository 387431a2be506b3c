package grpc

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/grpcprof"
	"github.com/tailprof/tailprof/report"
)

// A case that fails ends the process with its reason.
func runInteropCases(ctx context.Context, c grpctest.Client) {
	interop.DoEmptyUnaryCall(ctx, c)
	interop.DoLargeUnaryCall(ctx, c)
	interop.DoClientStreaming(ctx, c)
	interop.DoServerStreaming(ctx, c)
	interop.DoPingPong(ctx, c)
	interop.DoEmptyStream(ctx, c)
	interop.DoTimeoutOnSleepingServer(ctx, c)
	interop.DoCancelAfterBegin(ctx, c)
	interop.DoCancelAfterFirstResponse(ctx, c)
	interop.DoCustomMetadata(ctx, c)
	interop.DoStatusCodeAndMessage(ctx, c)
	interop.DoSpecialStatusMessage(ctx, c)
	interop.DoUnimplementedMethod(ctx, c.ClientConn)
	interop.DoUnimplementedService(ctx, pb.NewUnimplementedServiceClient(c))
}

func TestInteropCasesPassAndLeaveNothingRunning(t *testing.T) {
	everyStream := []grpcprof.Option{
		grpcprof.WithStream(pb.TestService_StreamingInputCall_FullMethodName),
		grpcprof.WithStream(pb.TestService_StreamingOutputCall_FullMethodName),
		grpcprof.WithStream(pb.TestService_FullDuplexCall_FullMethodName),
	}
	for name, c := range map[string]struct {
		sla  time.Duration
		opts []grpcprof.Option
		want []string // among the saved calls
	}{
		"by default": {},
		"with every call slow": {time.Nanosecond, nil, []string{
			"/grpc.testing.TestService/UnaryCall Unknown", "/grpc.testing.TestService/FullDuplexCall streaming",
		}},
		"with streams opted in": {time.Nanosecond, everyStream, []string{
			"/grpc.testing.TestService/StreamingInputCall OK", "/grpc.testing.TestService/FullDuplexCall Canceled",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			rig := proftest.Start(t, tailprof.Config{SLA: c.sla})
			runInteropCases(t.Context(), grpctest.Start(t, interop.NewTestServer(), grpcprof.ServerOptions(rig.Profiler, c.opts...)...))
			proftest.Eventually(t, "no call is running", func() bool { return len(rig.List("/live")) == 0 })
			saved := rig.List("/")
			for _, want := range c.want {
				if !slices.ContainsFunc(saved, func(e proftest.Entry) bool { return e.Name+" "+e.Status == want }) {
					t.Errorf("%s is not among %+v", want, saved)
				}
			}
		})
	}
}

func TestASlowInteropCallIsFoundByItsTraceID(t *testing.T) {
	const traceID, method = "4bf92f3577b34da6a3ce929d0e0e4736", pb.TestService_StreamingOutputCall_FullMethodName
	rig := proftest.Start(t, tailprof.Config{})
	client := grpctest.Start(t, interop.NewTestServer(), grpcprof.ServerOptions(rig.Profiler)...)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
	_, err := client.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{ResponseParameters: []*pb.ResponseParameters{{Size: 1, IntervalUs: 800_000}}})
	if err != nil {
		t.Fatal(err)
	}
	r := rig.Next()
	var found proftest.Entry
	if rig.JSON("/requests/"+traceID+"?format=json", &found); found.ID != r.ID || found.Name != method {
		t.Errorf("the trace id finds %+v", found)
	}
	inHandler := proftest.Under(r.Profile(report.HandlerView), "interop.(*testServer).StreamingOutputCall")
	if inHandler < r.Duration/2 || !strings.Contains(found.Verdict, "sleeping") || !strings.Contains(found.Verdict, "interop.(*testServer).StreamingOutputCall") {
		t.Errorf("%v is in the handler, and the verdict is %q", inHandler, found.Verdict)
	}
}
