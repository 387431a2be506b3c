package recipes

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"
	"github.com/valyala/fasthttp"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

const slow = 200 * time.Millisecond

func start(t *testing.T) *proftest.Rig { return proftest.Start(t, tailprof.Config{SLA: slow}) }

func dawdle() { time.Sleep(slow) }

// linger dawdles until the profiler has seen that.
func linger(rig *proftest.Rig) { rig.Dwell("dawdle", dawdle) }

// expect checks the profile that call leaves.
func expect(t *testing.T, rig *proftest.Rig, name, status string, call func()) {
	t.Helper()
	call()
	if r := rig.Next(); r.Name != name || r.Group != name || r.Status != status || !strings.Contains(r.Verdict, "recipes.dawdle") {
		t.Fatalf("got %+v, want %s in dawdle with the status %s", r.Summary, name, status)
	}
}

func TestTheDocsBlocksAreTestedCode(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	tested := words(read("recipes.go") + read("../apps/caddy.go") + read("../apps/pocketbase.go"))
	blocks := regexp.MustCompile("(?s)```go(.*?)```").FindAllStringSubmatch(read("../../docs/recipes.md"), -1)
	if len(blocks) == 0 {
		t.Error("docs/recipes.md has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(tested, words(block[1])) {
			t.Errorf("no test runs this block of docs/recipes.md:%s", block[1])
		}
	}
}

func TestRoutersNameTheRouteAndNeverThePath(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	var rig *proftest.Rig
	show := func(w http.ResponseWriter, _ *http.Request) { linger(rig); w.WriteHeader(http.StatusAccepted) }
	for name, c := range map[string]struct {
		route string
		build func(*tailprof.Profiler) http.Handler
	}{
		"net/http": {"/orders/{id}", func(p *tailprof.Profiler) http.Handler { return withServeMux(p, show) }},
		"chi":      {"/orders/{id}", func(p *tailprof.Profiler) http.Handler { return withChi(p, show) }},
		"gin":      {"/orders/:id", func(p *tailprof.Profiler) http.Handler { return withGin(p, gin.WrapF(show)) }},
		"echo":     {"/orders/:id", func(p *tailprof.Profiler) http.Handler { return withEcho(p, echo.WrapHandler(http.HandlerFunc(show))) }},
		"otelhttp": {"/orders/{id}", func(p *tailprof.Profiler) http.Handler {
			mux := http.NewServeMux()
			mux.HandleFunc("GET /orders/{id}", show)
			return withOtelHTTP(p, mux)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			rig = start(t)
			url := proftest.Serve(t, c.build(rig.Profiler))
			expect(t, rig, "GET "+c.route, "202", func() { proftest.Get(t, url+"/orders/7") })

			everything := proftest.Start(t, tailprof.Config{SLA: time.Nanosecond})
			proftest.Get(t, proftest.Serve(t, c.build(everything.Profiler))+"/ord/scanner")
			if r := everything.Next(); r.Name != "GET (no route)" || r.Status != "404" {
				t.Errorf("an unknown path gives %+v", r.Summary)
			}
		})
	}
}

func TestConnect(t *testing.T) {
	const get, watch = "/shop.Orders/Get", "/shop.Orders/Watch"
	type empty = emptypb.Empty
	rig := start(t)
	// As generated code does, this serves the whole service under one pattern.
	url := proftest.Serve(t, withConnect(rig.Profiler, func(opts ...connect.HandlerOption) (string, http.Handler) {
		procedures := map[string]http.Handler{
			get: connect.NewUnaryHandler(get, func(context.Context, *connect.Request[empty]) (*connect.Response[empty], error) {
				linger(rig)
				return nil, connect.NewError(connect.CodeNotFound, errors.New("no such order"))
			}, opts...),
			watch: connect.NewServerStreamHandler(watch, func(_ context.Context, _ *connect.Request[empty], s *connect.ServerStream[empty]) error {
				dawdle()
				return s.Send(new(empty))
			}, opts...),
		}
		return "/shop.Orders/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { procedures[r.URL.Path].ServeHTTP(w, r) })
	}))

	stream, err := connect.NewClient[empty, empty](http.DefaultClient, url+watch).CallServerStream(t.Context(), connect.NewRequest(new(empty)))
	if err != nil || !stream.Receive() || stream.Receive() || stream.Close() != nil {
		t.Fatalf("the stream failed: %v", err)
	}
	client := connect.NewClient[empty, empty](http.DefaultClient, url+get)
	expect(t, rig, "POST "+get, "not_found", func() { _, _ = client.CallUnary(t.Context(), connect.NewRequest(new(empty))) })

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, _ = client.CallUnary(ctx, connect.NewRequest(new(empty)))
	if err := proftest.Near("the deadline", rig.Next().Deadline, time.Minute, 0.1); err != nil {
		t.Error(err)
	}
}

func TestGRPC(t *testing.T) {
	rig := start(t)
	server := withGRPC(rig.Profiler)
	pb.RegisterTestServiceServer(server, grpctest.Service{Unary: func(context.Context) error { linger(rig); return nil }})
	client := grpctest.Serve(t, server)
	expect(t, rig, pb.TestService_EmptyCall_FullMethodName, "OK", func() { _ = client.Call(t.Context()) })
}

func TestFastHTTP(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	rig := start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	handler := withFastHTTP(rig.Profiler, "/orders/{id}", func(_ context.Context, c *fasthttp.RequestCtx) {
		linger(rig)
		c.SetStatusCode(http.StatusAccepted)
	})
	go func() { _ = fasthttp.Serve(listener, handler) }()
	expect(t, rig, "GET /orders/{id}", "202", func() {
		proftest.Get(t, "http://"+listener.Addr().String()+"/orders/7", "Traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
	})
	proftest.Eventually(t, "the request is listed with its trace", func() bool {
		saved := rig.List("/")
		return len(saved) > 0 && saved[0].TraceID == traceID
	})
}

func TestAJobThatWaitsForAWorkerPool(t *testing.T) {
	rig := start(t)
	tasks := make(chan task)
	defer close(tasks)
	go worker(tasks)
	expect(t, rig, "send invoice", "error", func() {
		_ = consume(t.Context(), rig.Profiler, func(ctx context.Context) error {
			done := make(chan struct{})
			tasks <- task{ctx, func() { linger(rig); close(done) }}
			<-done
			return errors.New("no address")
		})
	})
}
