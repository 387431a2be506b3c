package grpcprof_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

func dialWatched(t *testing.T, target string, opts ...grpc.DialOption) pb.TestServiceClient {
	conn, err := grpc.NewClient(target, append(append(opts, grpcprof.DialOptions()...), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewTestServiceClient(conn)
}

func TestOutgoingRPCsAreCalls(t *testing.T) {
	const link = "/profiles/requests/00f067aa0ba902b7"
	trailer := metadata.Pairs("tailprof-profile", link)
	addr := grpctest.Start(t, grpctest.Service{
		Unary: func(ctx context.Context) error {
			_ = grpc.SetTrailer(ctx, trailer)
			return status.Error(codes.NotFound, "secret")
		},
		ServerStream: func(stream grpc.ServerStream) error {
			stream.SetTrailer(trailer)
			time.Sleep(20 * time.Millisecond)
			return nil
		},
	}).Target()
	client := dialWatched(t, "passthrough://user:secret@resolver/"+addr+"?token=secret")
	var streamed time.Duration
	calls := calltest.Start(t).Calls(func(ctx context.Context) {
		var own metadata.MD
		if _, err := client.EmptyCall(ctx, new(pb.Empty), grpc.Trailer(&own)); status.Code(err) != codes.NotFound || len(own["tailprof-profile"]) != 1 {
			t.Errorf("the caller got %v and the trailer %v", err, own)
		}
		start := time.Now()
		stream, err := client.StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))
		for err == nil {
			_, err = stream.Recv()
		}
		streamed = time.Since(start)
		time.Sleep(20 * time.Millisecond)
	})
	calltest.Expect(t, calls,
		"1 grpc "+addr+" "+pb.TestService_EmptyCall_FullMethodName+" (1 failed)",
		"1 grpc "+addr+" "+pb.TestService_StreamingOutputCall_FullMethodName)
	for _, c := range calls {
		if c.Profile != link || c.Errors == 0 && (c.Total < 20*time.Millisecond || c.Total > streamed) {
			t.Errorf("with a stream of %v, a call is %+v", streamed, c)
		}
	}
}
