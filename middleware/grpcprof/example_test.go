package grpcprof_test

import (
	"context"
	"log"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

func ExampleServerOptions() {
	prof, err := tailprof.New(tailprof.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()

	server := grpc.NewServer(grpcprof.ServerOptions(prof,
		grpcprof.WithSLA("/shop.Reports/Build", 20*time.Second),
		grpcprof.WithStream("/shop.Images/Upload"),
		grpcprof.WithSkip(func(_ context.Context, method string) bool {
			return strings.HasPrefix(method, "/grpc.health.")
		}),
	)...)
	defer server.Stop()
}
