// Package grpctest runs a gRPC server on loopback for tests.
package grpctest

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
)

// Service is gRPC's test service, with a func for one method of each kind.
type Service struct {
	pb.UnimplementedTestServiceServer
	Unary        func(context.Context) error   // EmptyCall
	ServerStream func(grpc.ServerStream) error // StreamingOutputCall
	Duplex       func(grpc.ServerStream) error // FullDuplexCall
}

// EmptyCall calls Unary.
func (s Service) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), s.Unary(ctx)
}

// StreamingOutputCall calls ServerStream.
func (s Service) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	return s.ServerStream(stream)
}

// FullDuplexCall calls Duplex.
func (s Service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	return s.Duplex(stream)
}

// Client is a connection, and the test service's client on it.
type Client struct {
	pb.TestServiceClient
	*grpc.ClientConn
}

// Start serves the service until the test ends, and returns a client.
func Start(t testing.TB, service pb.TestServiceServer, opts ...grpc.ServerOption) Client {
	t.Helper()
	server := grpc.NewServer(opts...)
	pb.RegisterTestServiceServer(server, service)
	return Serve(t, server)
}

// Serve runs the server until the test ends, and returns a client.
func Serve(t testing.TB, server *grpc.Server) Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return Dial(t, listener.Addr().String())
}

// Dial returns a client that lasts until the test ends.
func Dial(t testing.TB, addr string) Client {
	t.Helper()
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return Client{pb.NewTestServiceClient(conn), conn}
}

// Call makes a unary call, and returns its error.
func (c Client) Call(ctx context.Context) error {
	_, err := c.EmptyCall(ctx, new(pb.Empty))
	return err
}
