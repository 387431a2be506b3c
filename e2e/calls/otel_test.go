//go:build libsqlite3 && cgo

package calls

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/XSAM/otelsql"
	"github.com/mattn/go-sqlite3"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/middleware/grpcprof"
	"github.com/tailprof/tailprof/middleware/sqlprof"
	"github.com/tailprof/tailprof/otelprof"
)

type traced struct {
	calltest.Rig
	provider *sdktrace.TracerProvider
}

func startTraced(t *testing.T) traced {
	rig := calltest.Start(t)
	return traced{rig, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(otelprof.NewSpanProcessor(rig.Profiler)))}
}

// expectThree makes a call three times in a trace.
func (s traced) expectThree(t *testing.T, want string, call func(context.Context) error) {
	t.Helper()
	calltest.Expect(t, s.Calls(func(ctx context.Context) {
		ctx, span := s.provider.Tracer("test").Start(ctx, "job")
		defer span.End()
		for range 3 {
			if err := call(ctx); err != nil {
				t.Error(err)
			}
		}
	}), "3 "+want)
}

type connector struct{ driver driver.Driver }

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(":memory:") }
func (c connector) Driver() driver.Driver                        { return c.driver }

func TestAStatementCountsOnce(t *testing.T) {
	s := startTraced(t)
	inner := connector{otelsql.WrapDriver(new(sqlite3.SQLiteDriver), otelsql.WithTracerProvider(s.provider))}
	for target, db := range map[string]*sql.DB{"": sql.OpenDB(inner), "db": sqlprof.OpenDB(inner, sqlprof.WithName("db"))} {
		s.expectThree(t, "sql "+target+" SELECT ?", func(ctx context.Context) error {
			return db.QueryRowContext(ctx, "SELECT 'secret'").Scan(new(string))
		})
		_ = db.Close()
	}
}

func TestARequestCountsOnce(t *testing.T) {
	s := startTraced(t)
	url := proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "text") }))
	trace := func(base http.RoundTripper) http.RoundTripper {
		return otelhttp.NewTransport(base, otelhttp.WithTracerProvider(s.provider))
	}
	for _, transport := range []http.RoundTripper{
		trace(nil), trace(middleware.WatchTransport(nil)), middleware.WatchTransport(trace(nil)), middleware.Transport(trace(middleware.WatchTransport(nil))),
	} {
		s.expectThree(t, "http "+strings.TrimPrefix(url, "http://")+" GET", func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url+"/secret?secret", nil)
			resp, err := transport.RoundTrip(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		})
	}
}

func TestAnRPCCountsOnce(t *testing.T) {
	s := startTraced(t)
	addr := grpctest.Start(t, grpctest.Service{Unary: func(context.Context) error { return nil }}).Target()
	for _, opts := range [][]grpc.DialOption{nil, grpcprof.DialOptions()} {
		conn, err := grpc.NewClient(addr, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStatsHandler(otelgrpc.NewClientHandler(otelgrpc.WithTracerProvider(s.provider))))...)
		if err != nil {
			t.Fatal(err)
		}
		s.expectThree(t, "grpc "+addr+" "+pb.TestService_EmptyCall_FullMethodName, grpctest.Client{TestServiceClient: pb.NewTestServiceClient(conn)}.Call)
		_ = conn.Close()
	}
}
