// Package grpcprof profiles the calls of a gRPC server.
package grpcprof

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/engine"
)

// ServerOptions returns the options that make each call of a server known to
// prof. They add a stats handler and chained interceptors, and go before or
// after the server's own, otelgrpc's included.
//
// A call's route is its full method, and its status the name of its code. Its time
// includes every interceptor, and the decoding and encoding of its messages. A
// stream is judged only until it opens, unless [WithStream] names it.
func ServerOptions(prof *tailprof.Profiler, opts ...Option) []grpc.ServerOption {
	e := engine.Of(prof)
	if e.Off() {
		return nil
	}
	s := &server{engine: e, silent: e.SilentStreams(), unsampled: e.UnsampledStreams()}
	for _, opt := range opts {
		opt.apply(&s.options)
	}
	return []grpc.ServerOption{
		grpc.StatsHandler(s),
		grpc.ChainUnaryInterceptor(s.interceptUnary),
		grpc.ChainStreamInterceptor(s.interceptStream),
	}
}

// server hooks into one gRPC server. Only a stats handler sees the whole of a
// call, and only an interceptor sees its handler.
type server struct {
	options
	engine *engine.Engine

	silent, unsampled *atomic.Int64 // streams that were left out
}

// TagRPC begins nothing: for an unknown method no event follows that could end
// it, and a later stats handler may have yet to start the span.
func (s *server) TagRPC(ctx context.Context, info *stats.RPCTagInfo) context.Context {
	if c, ok := ctx.Value(callKey{s.engine}).(*call); ok && c.request.Load() == nil {
		return ctx // the server was given this profiler twice
	}
	return &call{Context: ctx, server: s, method: info.FullMethodName}
}

func (s *server) HandleRPC(ctx context.Context, event stats.RPCStats) {
	c := s.callOf(ctx)
	if c == nil {
		return
	}
	if begin, ok := event.(*stats.Begin); ok {
		c.begin(ctx, begin)
		return
	}
	if c.request.Load() == nil {
		return
	}
	switch event := event.(type) {
	case *stats.InPayload:
		if c.clientStreams {
			c.streamOpened()
		}
	case *stats.OutHeader:
		c.streamOpened()
	case *stats.OutTrailer:
		c.linkSpan() // encoding may have made it slow
	case *stats.End:
		c.end(event.Error)
	}
}

func (*server) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*server) HandleConn(context.Context, stats.ConnStats)                       {}

// callOf returns nil if an interceptor has replaced the context with a fresh one.
func (s *server) callOf(ctx context.Context) *call {
	if c, ok := ctx.Value(callKey{s.engine}).(*call); ok && c.server == s {
		return c
	}
	return nil
}

func (s *server) interceptUnary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	c := s.callOf(ctx)
	if c == nil {
		return handler(ctx, req)
	}
	c.handle(ctx, func() { reply, err = handler(ctx, req) })
	return reply, err
}

func (s *server) interceptStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	c := s.callOf(stream.Context())
	if c == nil {
		return handler(service, stream)
	}
	if service != nil { // it is nil for the UnknownServiceHandler
		c.request.Load().RouteFound(c.method)
	}
	if c.clientStreams && c.untilOpen {
		stream = &incoming{stream, c}
	}
	c.handle(stream.Context(), func() { err = handler(service, stream) })
	return err
}
