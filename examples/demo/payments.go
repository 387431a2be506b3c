package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

// payments is the shop's gRPC backend and a connection to it. It is a service of
// its own name, whose profiles are in the shop's directory.
type payments struct {
	server *grpc.Server
	conn   *grpc.ClientConn

	retrain *job
	modelMu sync.Mutex
	model   *execctx.Resource // says who holds modelMu
}

func startPayments(prof *tailprof.Profiler) (*payments, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(listener.Addr().String(), append(grpcprof.DialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	p := &payments{server: grpc.NewServer(grpcprof.ServerOptions(prof)...), conn: conn, model: execctx.NewResource("the fraud model", 1)}
	p.retrain = startJob(func(started func()) {
		_ = prof.Do(context.Background(), "retrain", func(ctx context.Context) error {
			p.retrainModel(ctx, started)
			return nil
		})
	})
	p.server.RegisterService(&paymentsService, p)
	go func() { _ = p.server.Serve(listener) }()
	return p, nil
}

func (p *payments) close() {
	_ = p.conn.Close()
	p.server.Stop()
	p.retrain.stop()
}

// charge is the client's side. With OpenTelemetry, otelgrpc would pass the trace on.
func (p *payments) charge(ctx context.Context, traceparent string, cents int64) (receipt string, err error) {
	var reply wrapperspb.StringValue
	ctx = metadata.AppendToOutgoingContext(ctx, "traceparent", traceparent)
	err = p.conn.Invoke(ctx, chargeMethod, wrapperspb.Int64(cents), &reply)
	return reply.GetValue(), err
}

func (p *payments) chargeCard(ctx context.Context, cents any) (receipt any, err error) {
	p.retrain.ensureRunning()
	p.checkForFraud(ctx)
	return wrapperspb.String(fmt.Sprintf("charged %d cents", cents.(*wrapperspb.Int64Value).GetValue())), nil
}

func (p *payments) checkForFraud(ctx context.Context) {
	done := p.model.Await(ctx)
	p.modelMu.Lock()
	defer p.modelMu.Unlock()
	done(nil)
	defer p.model.Hold(ctx)()
	time.Sleep(time.Millisecond)
}

// retrainModel keeps every charge waiting while it works.
func (p *payments) retrainModel(ctx context.Context, started func()) {
	execctx.From(ctx).SetSLA(time.Minute) // it is no slow request itself
	p.modelMu.Lock()
	defer p.modelMu.Unlock()
	defer p.model.Hold(ctx)()
	started()
	time.Sleep(slow)
}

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
			chargeCard := server.(*payments).chargeCard
			if intercept == nil {
				return chargeCard(ctx, cents)
			}
			return intercept(ctx, cents, &grpc.UnaryServerInfo{Server: server, FullMethod: chargeMethod}, chargeCard)
		},
	}},
}
