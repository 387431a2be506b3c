// Package grpc runs gRPC's own interoperability cases against a profiled server.
package grpc
