package grpcprof

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/tailprof/tailprof/internal/header/profilelink"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
)

// DialOptions returns the options that record each outgoing RPC as a call of the
// request in its context. They add chained interceptors, and keep the target and the
// full method, never metadata or messages. A stream's call lasts until it ends.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(watchUnary), grpc.WithChainStreamInterceptor(watchStream)}
}

// outgoing is an RPC that is on record.
type outgoing struct {
	call    calls.Call
	trailer metadata.MD
}

// beginOutgoing returns nil if ctx has no running request.
func beginOutgoing(ctx context.Context, cc *grpc.ClientConn, method string) *outgoing {
	r := request.From(ctx)
	if r.Ended() {
		return nil
	}
	return &outgoing{call: r.User().Calls.BeginStacked(calls.Spec{Kind: calls.GRPC, Target: endpoint(cc.Target()), What: method})}
}

func (o *outgoing) end(err error) {
	o.call.EndLinked(err, profilelink.FromTrailer(o.trailer[profilelink.GRPCTrailer]))
}

func watchUnary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	o := beginOutgoing(ctx, cc, method)
	if o == nil {
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	err := invoke(ctx, method, req, reply, cc, append(slices.Clip(opts), grpc.Trailer(&o.trailer))...)
	o.end(err)
	return err
}

func watchStream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	o := beginOutgoing(ctx, cc, method)
	if o == nil {
		return open(ctx, desc, cc, method, opts...)
	}
	// gRPC sets the trailer before it calls OnFinish, so the stream needs no wrapper.
	stream, err := open(ctx, desc, cc, method, append(slices.Clip(opts), grpc.Trailer(&o.trailer), grpc.OnFinish(o.end))...)
	if err != nil {
		o.call.End(err)
	}
	o.call.Answered()
	return stream, err
}

// endpoint returns the name in a target such as "dns:///payments:443". A resolver's
// authority and query may hold credentials.
func endpoint(target string) string {
	name, query, _ := strings.Cut(target, "?")
	if strings.Contains(query, "@") {
		return "" // either part may be a secret
	}
	scheme, rest, isURL := strings.Cut(name, "://")
	if isURL && scheme != "unix" {
		name = rest
	}
	name = name[strings.LastIndexByte(name, '@')+1:]
	if _, path, _ := strings.Cut(name, "/"); isURL && scheme != "unix" && path != "" {
		return path
	}
	return name
}
