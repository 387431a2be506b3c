package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

// payments is the shop's gRPC backend and a connection to it. It shares the
// shop's profiler.
type payments struct {
	server *grpc.Server
	conn   *grpc.ClientConn
}

func startPayments(prof *tailprof.Profiler) (*payments, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	p := &payments{server: grpc.NewServer(grpcprof.ServerOptions(prof)...), conn: conn}
	p.server.RegisterService(&paymentsService, p)
	go func() { _ = p.server.Serve(listener) }()
	return p, nil
}

func (p *payments) close() {
	_ = p.conn.Close()
	p.server.Stop()
}

// charge is the client's side. With OpenTelemetry, otelgrpc would pass the trace on.
func (p *payments) charge(ctx context.Context, traceparent string, cents int64) (receipt string, err error) {
	var reply wrapperspb.StringValue
	ctx = metadata.AppendToOutgoingContext(ctx, "traceparent", traceparent)
	err = p.conn.Invoke(ctx, chargeMethod, wrapperspb.Int64(cents), &reply)
	return reply.GetValue(), err
}

func chargeCard(_ context.Context, cents any) (receipt any, err error) {
	checkForFraud()
	return wrapperspb.String(fmt.Sprintf("charged %d cents", cents.(*wrapperspb.Int64Value).GetValue())), nil
}

func checkForFraud() { time.Sleep(slow) }

const chargeMethod = "/shop.Payments/Charge"

// paymentsService is what protoc would generate.
var paymentsService = grpc.ServiceDesc{
	ServiceName: "shop.Payments",
	HandlerType: (*any)(nil),
	Methods: []grpc.MethodDesc{{
		MethodName: "Charge",
		Handler: func(server any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			cents := new(wrapperspb.Int64Value)
			if err := decode(cents); err != nil {
				return nil, err
			}
			if intercept == nil {
				return chargeCard(ctx, cents)
			}
			return intercept(ctx, cents, &grpc.UnaryServerInfo{Server: server, FullMethod: chargeMethod}, chargeCard)
		},
	}},
}
