package grpcprof_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/middleware/grpcprof"
	"github.com/tailprof/tailprof/report"
)

const (
	unary        = pb.TestService_EmptyCall_FullMethodName
	serverStream = pb.TestService_StreamingOutputCall_FullMethodName
	duplex       = pb.TestService_FullDuplexCall_FullMethodName

	sla     = 200 * time.Millisecond // so the threshold is 100 ms
	slow    = 200 * time.Millisecond
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
)

func dawdle(context.Context) error {
	time.Sleep(slow)
	return nil
}

// linger is for the tests that read where the time went.
func linger(rig *proftest.Rig) time.Duration {
	return rig.Dwell("dawdle", func() { _ = dawdle(context.Background()) })
}

func start(t *testing.T, config tailprof.Config, service grpctest.Service, opts ...grpcprof.Option) (*proftest.Rig, grpctest.Client) {
	rig := proftest.Start(t, config)
	return rig, grpctest.Start(t, service, grpcprof.ServerOptions(rig.Profiler, opts...)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awaitIdle(t *testing.T, rig *proftest.Rig) {
	t.Helper()
	proftest.Eventually(t, "no request is running", func() bool { return len(rig.List("/live")) == 0 })
}

func TestASlowCallIsFoundByItsTraceID(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: sla})
	took := make(chan time.Duration, 1)
	client := grpctest.Start(t, grpctest.Service{Unary: func(context.Context) error {
		took <- linger(rig)
		return status.Error(codes.NotFound, "no such order")
	}}, grpcprof.ServerOptions(rig.Profiler)...)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+traceID+"-00f067aa0ba902b7-00")
	if err := client.Call(ctx); status.Convert(err).Message() != "no such order" {
		t.Fatalf("the client got %v", err)
	}
	r := rig.Next()
	if r.Name != unary || r.Route != unary || r.Method != "gRPC" || r.Status != "NotFound" || r.SpanID != "00f067aa0ba902b7" ||
		!strings.Contains(r.Verdict, "sleeping at grpcprof_test.go") {
		t.Fatalf("got %+v, route %q, method %q, span %q", r.Summary, r.Route, r.Method, r.SpanID)
	}
	must(t, proftest.Covers(r, "the sleep", proftest.Under(r.Profile(report.HandlerView), "dawdle"), <-took))
	var found proftest.Entry
	if rig.JSON("/requests/"+traceID+"?format=json", &found); found.Name != unary {
		t.Errorf("the trace id finds %+v", found)
	}
}

// slowCodec stands for a large message.
type slowCodec struct {
	encoding.CodecV2
	rig  *proftest.Rig
	took chan time.Duration
}

func (c slowCodec) Marshal(v any) (mem.BufferSlice, error) {
	c.took <- c.rig.Dwell("slowCodec.Marshal", func() { proftest.Spin(slow) })
	return c.CodecV2.Marshal(v)
}

func (c slowCodec) Unmarshal(data mem.BufferSlice, v any) error {
	c.took <- c.rig.Dwell("slowCodec.Unmarshal", func() { proftest.Spin(slow) })
	return c.CodecV2.Unmarshal(data, v)
}

func TestDecodingAndEncodingBelongToTheCall(t *testing.T) {
	for _, workers := range []uint32{0, 1} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			rig := proftest.Start(t, tailprof.Config{SLA: sla, Timeline: tailprof.TimelineOff, CPUBudget: 1}) // stops are dear on a busy machine
			took := make(chan time.Duration, 2)
			client := grpctest.Start(t, grpctest.Service{Unary: func(context.Context) error { return nil }},
				append(grpcprof.ServerOptions(rig.Profiler),
					grpc.NumStreamWorkers(workers), grpc.ForceServerCodecV2(slowCodec{encoding.GetCodecV2(proto.Name), rig, took}))...)
			must(t, client.Call(t.Context()))
			r := rig.Next()
			for _, part := range []string{"slowCodec.Unmarshal", "slowCodec.Marshal"} {
				must(t, proftest.Covers(r, part, proftest.Under(r.Profile(report.HandlerView), part), <-took))
			}
		})
	}
}

func TestTheServersOwnInterceptorsRunInsideTheRequest(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: sla})
	tag := func(name string) grpc.UnaryServerInterceptor {
		return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			execctx.From(ctx).SetTag(name, "ran")
			if name == "first" {
				_ = dawdle(ctx)
				_, _ = next(ctx, req)
				return nil, status.Error(codes.PermissionDenied, "overruled")
			}
			return next(ctx, req)
		}
	}
	opts := []grpc.ServerOption{grpc.UnaryInterceptor(tag("first")), grpc.ChainUnaryInterceptor(tag("before"))}
	opts = append(opts, grpcprof.ServerOptions(rig.Profiler)...)
	opts = append(opts, grpc.ChainUnaryInterceptor(tag("after")))
	opts = append(opts, grpcprof.ServerOptions(rig.Profiler)...) // given twice, it counts once
	_ = grpctest.Start(t, grpctest.Service{Unary: func(context.Context) error { return nil }}, opts...).Call(t.Context())
	if r := rig.Next(); len(r.Tags) != 3 || r.Status != "PermissionDenied" || r.Duration < slow {
		t.Errorf("tags %v, status %s, duration %v", r.Tags, r.Status, r.Duration)
	}
	awaitIdle(t, rig)
	if saved := rig.List("/"); len(saved) != 1 {
		t.Errorf("one call left %+v", saved)
	}
}

func TestMetadataGroupsAndTheCallersDeadlineJudges(t *testing.T) {
	rig, client := start(t, tailprof.Config{
		SLA: time.Hour, Fraction: 0.01, GroupBy: func(r grouping.Request) string { return r.Header("X-Tenant") + r.Header("absent") },
	}, grpctest.Service{Unary: dawdle})
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), "x-tenant", "acme"), 10*time.Second)
	defer cancel()
	must(t, client.Call(ctx))
	if r := rig.Next(); r.Group != "acme" || r.Deadline < 5*time.Second || r.Deadline > 11*time.Second || !strings.Contains(r.ThresholdSource, "deadline") {
		t.Errorf("group %q, deadline %v, threshold from %s", r.Group, r.Deadline, r.ThresholdSource)
	}
}

func TestACallThatOutlivesItsDeadlineSaysSo(t *testing.T) {
	rig, client := start(t, tailprof.Config{SLA: sla}, grpctest.Service{Unary: func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}})
	ctx, cancel := context.WithTimeout(t.Context(), 3*slow)
	defer cancel()
	_ = client.Call(ctx)
	// The client's reset races with the server's own timer.
	if r := rig.Next(); r.Status != "DeadlineExceeded" && r.Status != "Canceled" || r.Cancelled == "" {
		t.Errorf("status %q, cancelled %q", r.Status, r.Cancelled)
	}
}

func TestAMethodsOwnSLAAndSkipping(t *testing.T) {
	rig, client := start(t, tailprof.Config{SLA: time.Hour}, grpctest.Service{Unary: dawdle},
		grpcprof.Option{}, grpcprof.WithSkip(nil), grpcprof.WithSLA(strings.TrimPrefix(unary, "/"), sla),
		grpcprof.WithSkip(func(ctx context.Context, method string) bool {
			return method == unary && len(metadata.ValueFromIncomingContext(ctx, "poll")) > 0
		}))
	must(t, client.Call(metadata.AppendToOutgoingContext(t.Context(), "poll", "yes")))
	must(t, client.Call(t.Context()))
	if r := rig.Next(); r.Threshold != sla/2 {
		t.Errorf("the threshold is %v", r.Threshold)
	}
	awaitIdle(t, rig)
	if saved := rig.List("/"); len(saved) != 1 {
		t.Errorf("want only the call that was not skipped, got %+v", saved)
	}
}

func TestUnknownMethodsLeaveNothingRunning(t *testing.T) {
	rig, client := start(t, tailprof.Config{SLA: time.Nanosecond}, grpctest.Service{})
	for i := range 50 {
		for _, method := range []string{"/no.Such/M", "/grpc.testing.TestService/M", "malformed"} {
			if err := client.Invoke(t.Context(), fmt.Sprint(method, i), new(pb.Empty), new(pb.Empty)); status.Code(err) != codes.Unimplemented {
				t.Fatal(err)
			}
		}
	}
	if live, saved := rig.List("/live"), rig.List("/"); len(live)+len(saved) > 0 {
		t.Errorf("running %+v, saved %+v", live, saved)
	}
}

func TestMadeUpMethodsShareOneName(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	client := grpctest.Start(t, grpctest.Service{}, append(grpcprof.ServerOptions(rig.Profiler, grpcprof.WithStream("/proxied.Service/Named")),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			execctx.From(stream.Context()).Capture()
			return stream.SendMsg(new(pb.Empty))
		}))...)
	for method, want := range map[string]string{"/made.Up/A": "(no route)", "/made.Up/B": "(no route)", "/proxied.Service/Named": "/proxied.Service/Named"} {
		must(t, client.Invoke(t.Context(), method, new(pb.Empty), new(pb.Empty)))
		if r := rig.Next(); r.Name != want || r.Group != want || r.Path != method {
			t.Errorf("%s has the name %q, group %q and path %q", method, r.Name, r.Group, r.Path)
		}
	}
}

// workerLabels returns the labels of the server's one worker, once that is idle.
func workerLabels(t *testing.T) (labels string) {
	proftest.Eventually(t, "the worker is idle", func() bool {
		var dump bytes.Buffer
		must(t, pprof.Lookup("goroutine").WriteTo(&dump, 1))
		for record := range strings.SplitSeq(dump.String(), "\n\n") {
			if strings.Contains(record, "serverWorker") && !strings.Contains(record, "handleStream") {
				_, labels, _ = strings.Cut(record, "# labels: ")
				labels, _, _ = strings.Cut(labels, "\n")
				return true
			}
		}
		return false
	})
	return labels
}

func TestAWorkerLosesOurLabelAfterAReturnOrAPanic(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	var panics, onWorker atomic.Bool
	recoverer := grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
		defer func() {
			if p := recover(); p != nil {
				err = status.Error(codes.Internal, fmt.Sprint(p))
			}
		}()
		return next(ctx, req)
	})
	client := grpctest.Start(t, grpctest.Service{Unary: func(ctx context.Context) error {
		execctx.From(ctx).Capture()
		stack := make([]byte, 1<<14)
		onWorker.Store(bytes.Contains(stack[:runtime.Stack(stack, false)], []byte("serverWorker")))
		if panics.Load() {
			panic("out of stock")
		}
		return nil
	}}, append(grpcprof.ServerOptions(rig.Profiler), recoverer, grpc.NumStreamWorkers(1))...)

	before := workerLabels(t)
	for _, want := range []string{"OK", "panic", "OK"} {
		panics.Store(want == "panic")
		if err := client.Call(t.Context()); panics.Load() != (status.Convert(err).Message() == "out of stock") {
			t.Errorf("%s: the client got %v", want, err)
		}
		if r := rig.Next(); r.Status != want || !onWorker.Load() {
			t.Errorf("the status is %q, want %q; on the worker: %v", r.Status, want, onWorker.Load())
		}
		if after := workerLabels(t); after != before {
			t.Errorf("after %s the worker has the labels %s", want, after)
		}
	}
}

func TestGoexitEndsTheCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rig, client := start(t, tailprof.Config{}, grpctest.Service{Unary: func(ctx context.Context) error {
		execctx.From(ctx).Capture()
		runtime.Goexit()
		return nil
	}})
	go func() { _ = client.Call(ctx) }() // gRPC never answers it
	if r := rig.Next(); r.Status != "panic" {
		t.Errorf("the status is %q", r.Status)
	}
	awaitIdle(t, rig)
}

func TestServeHTTPBehindTheHTTPMiddlewareGivesOneProfile(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: 4 * sla})
	server := grpc.NewServer(grpcprof.ServerOptions(rig.Profiler)...)
	pb.RegisterTestServiceServer(server, grpctest.Service{
		Unary: func(ctx context.Context) error { return errors.Join(dawdle(ctx), dawdle(ctx), dawdle(ctx)) },
		Duplex: func(stream grpc.ServerStream) error {
			defer time.Sleep(3 * slow)
			return stream.SendHeader(nil)
		},
	})
	front := httptest.NewUnstartedServer(middleware.HTTP(rig.Profiler)(server))
	front.Config.Protocols = new(http.Protocols)
	front.Config.Protocols.SetUnencryptedHTTP2(true)
	front.Start()
	t.Cleanup(front.Close)
	client := grpctest.Dial(t, front.Listener.Addr().String())

	stream, err := client.FullDuplexCall(t.Context())
	must(t, err)
	must(t, client.Call(t.Context()))
	drain(t, stream)
	if r := rig.Next(); r.Name != unary || r.Status != "OK" || !strings.Contains(r.Verdict, "dawdle") {
		t.Errorf("got %+v", r.Summary)
	}
	awaitIdle(t, rig)
	if saved := rig.List("/"); len(saved) != 1 {
		t.Errorf("a slow call and a long stream left %+v", saved)
	}
}

func TestCallsPassWhenTheProfilerIsNilOrClosed(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Nanosecond})
	service := grpctest.Service{Unary: func(context.Context) error { return nil }}
	closed := grpctest.Start(t, service, grpcprof.ServerOptions(rig.Profiler)...)
	must(t, rig.Close())
	must(t, closed.Call(t.Context()))
	must(t, grpctest.Start(t, service, grpcprof.ServerOptions(nil)...).Call(t.Context()))
}

func TestTheHTTPPackagesLinkNeitherGRPCNorTheSDK(t *testing.T) {
	const module = "github.com/tailprof/tailprof"
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module, module+"/middleware", module+"/execctx").Output()
	must(t, err)
	for dep := range strings.FieldsSeq(string(deps)) {
		if strings.HasPrefix(dep, "google.golang.org/grpc") || strings.HasPrefix(dep, "go.opentelemetry.io/otel/sdk") {
			t.Errorf("they link %s", dep)
		}
	}
}

// gRPC cancels every call's context when it writes the status.
func TestOnlyACallThatWasCutShortIsCancelled(t *testing.T) {
	results, entered := make(chan error, 1), make(chan struct{}, 3)
	rig, client := start(t, tailprof.Config{SLA: time.Hour, Timeline: tailprof.TimelineOff}, grpctest.Service{Unary: func(ctx context.Context) error {
		execctx.From(ctx).Capture()
		entered <- struct{}{}
		select {
		case err := <-results:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}})
	for _, result := range []error{nil, status.Error(codes.DeadlineExceeded, "of a backend")} {
		results <- result
		_ = client.Call(t.Context())
		<-entered
		if r := rig.Next(); r.Cancelled != "" {
			t.Errorf("a call that ended %s is cancelled: %s", r.Status, r.Cancelled)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel() }()
	_ = client.Call(ctx)
	if r := rig.Next(); r.Cancelled != "context canceled" {
		t.Errorf("the call that its caller left has %q", r.Cancelled)
	}
}
