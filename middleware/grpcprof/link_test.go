package grpcprof_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

func TestOnlyTrustedCallersOfSlowCallsGetTheLink(t *testing.T) {
	has := func(ctx context.Context, key string) bool {
		return len(metadata.ValueFromIncomingContext(ctx, key)) > 0
	}
	service := grpctest.Service{Unary: func(ctx context.Context) error {
		if has(ctx, "slow") {
			execctx.From(ctx).Capture()
		}
		return status.Error(codes.NotFound, "no such order")
	}}
	links := func(client grpctest.Client, pairs ...string) []string {
		var trailer metadata.MD
		_, _ = client.EmptyCall(metadata.AppendToOutgoingContext(t.Context(), pairs...), new(pb.Empty), grpc.Trailer(&trailer))
		return trailer["tailprof-profile"]
	}
	rig, opted := start(t, tailprof.Config{SLA: time.Hour}, service, grpcprof.WithProfileLink(func(ctx context.Context) bool { return has(ctx, "trusted") }))
	if got, want := links(opted, "slow", "1", "trusted", "1"), rig.Pages+"/requests/"+rig.Next().ID; !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, plain := start(t, tailprof.Config{}, service)
	if got := slices.Concat(links(opted, "slow", "1"), links(opted, "trusted", "1"), links(plain, "slow", "1", "trusted", "1")); len(got) > 0 {
		t.Errorf("others got %q", got)
	}
}
