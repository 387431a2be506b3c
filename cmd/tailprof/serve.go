package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tailprof/tailprof/internal/web"
)

// secretVariable is not a flag, since other users can read a command line.
const secretVariable = "TAILPROF_SECRET"

func serveCommand(flags *flag.FlagSet) action {
	addr := flags.String("addr", "127.0.0.1:0", "the `address` to listen on; port 0 takes a free one. To serve other machines, also set "+secretVariable)
	return func(ctx context.Context, names []string, s streams) error {
		reader, documents, err := s.open(ctx, names)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", *addr)
		if err != nil {
			return fmt.Errorf("-addr: %w", err)
		}
		config := web.Config{Store: reader, Documents: documents, Logger: s.logger()}
		at := *listener.Addr().(*net.TCPAddr)
		if secret := os.Getenv(secretVariable); strings.TrimSpace(secret) != "" {
			config.Authorize = web.Secret(secret)
		} else if !at.IP.IsLoopback() {
			s.warn("only loopback clients will be served; set " + secretVariable + " to admit whoever presents that secret")
		}
		if at.IP.IsUnspecified() {
			at.IP = net.IPv4(127, 0, 0, 1)
		}

		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		server := &http.Server{Handler: web.New(config), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
		context.AfterFunc(ctx, func() { server.Close() })
		fmt.Fprintf(s.out, "Serving on http://%s/profiles/\n", at.String())
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}
