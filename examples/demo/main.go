// Demo is a small shop whose routes are slow for different reasons. It sends
// itself some traffic, and prints where to see the profiles.
//
//	go run ./examples/demo
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/sink/s3"
)

type options struct {
	addr, dir, bucket string
	traffic           bool
	period            time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.addr, "addr", "127.0.0.1:8080", "`address` of the shop and of /profiles; port 0 picks a free one")
	flag.StringVar(&o.dir, "dir", os.Getenv("TAILPROF_DIR"), "`directory` for the profiles (default: one in the user's cache)")
	flag.BoolVar(&o.traffic, "traffic", true, "send the shop some requests at the start")
	flag.DurationVar(&o.period, "period", 0, "how often the aggregates of all requests are written (default 5m)")
	flag.StringVar(&o.bucket, "s3", "", "also keep the profiles at this `URL`, such as s3://bucket/prefix")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo: unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx, o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// run serves the shop until ctx is done.
func run(ctx context.Context, o options, out io.Writer) (err error) {
	listener, err := net.Listen("tcp", o.addr)
	if err != nil {
		return fmt.Errorf("%w (choose another address with -addr)", err)
	}
	defer listener.Close()
	base := baseURL(listener)

	if o.dir == "" {
		o.dir = defaultDir()
	}
	prof, err := newProfiler(o, "demo", base)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, prof.Close()) }()
	backend, err := newProfiler(o, "payments", base)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, backend.Close()) }()

	shop, err := openShop(backend)
	if err != nil {
		return err
	}
	defer shop.close()

	router := chi.NewRouter()
	router.Use(startTrace, middleware.HTTP(prof))
	shop.route(router)
	routeTrouble(ctx, router, base)

	// A real service keeps /profiles on a port that is not public.
	mux := http.NewServeMux()
	mux.Handle("/", router)
	mux.Handle("/profiles", prof.Handler())
	mux.Handle("/profiles/", prof.Handler())
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	defer shutDown(server)

	if o.traffic {
		visit(ctx, base) // before the link, so that its page is not empty
	}
	fmt.Fprintf(out, "Slow requests are at %s/profiles\n", base)
	fmt.Fprintf(out, "The shop's routes are listed at %s/ (Ctrl-C stops it)\n", base)
	if o.traffic {
		go browse(ctx, base)
	}

	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

// defaultDir is one directory for both services, so that a trace leads from one to the other.
func defaultDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "demo-profiles"
	}
	return filepath.Join(cache, "tailprof", "demo")
}

func newProfiler(o options, service, base string) (*tailprof.Profiler, error) {
	config := tailprof.Config{Service: service, Dir: o.dir, Period: o.period, BaseURL: base}
	if service == "payments" {
		config.Timeline = tailprof.TimelineOff // a process has one flight recorder
	}
	if o.bucket != "" {
		bucket, err := s3.New(s3.Config{URL: o.bucket})
		if err != nil {
			return nil, err
		}
		config.Sinks = append(config.Sinks, bucket)
	}
	return tailprof.New(config)
}

// baseURL returns a URL by which this machine reaches the listener.
func baseURL(listener net.Listener) string {
	addr := *listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + addr.String()
}

// shutDown gives running requests a moment. The profiler saves those that outlast it.
func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close()
	}
}
