package otelprof

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
)

// client runs inside within a client span, which gets its attributes after its start.
func client(ctx context.Context, tracer trace.Tracer, name string, inside func(context.Context), pairs ...string) {
	ctx, span := tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	for i := 0; i < len(pairs); i += 2 {
		span.SetAttributes(attribute.String(pairs[i], pairs[i+1]))
	}
	if inside != nil {
		inside(ctx)
	}
}

func TestClientSpansAreCalls(t *testing.T) {
	rig := calltest.Start(t)
	tracer := tracerWith(NewSpanProcessor(rig.Profiler))
	job := func(ctx context.Context) {
		execctx.From(ctx).Capture()
		ctx, root := tracer.Start(ctx, "job")
		defer root.End()
		fail := func(ctx context.Context) { trace.SpanFromContext(ctx).SetStatus(codes.Error, "secret") }
		client(ctx, tracer, "SELECT 'secret'", nil, "db.system.name", "postgresql", "db.query.text", `SELECT "a" FROM t WHERE b = 'secret'`, "server.address", "db", "server.port", "5432")
		client(ctx, tracer, "query", nil, "db.statement", `SELECT a FROM t WHERE b = "secret"`, "server.address", "user:secret@db")
		client(ctx, tracer, "set secret", nil, "db.system", "redis", "db.statement", "set secret secret")
		client(ctx, tracer, "find", nil, "db.system", "mongodb", "db.operation", "find", "db.statement", "{a: secret}")
		client(ctx, tracer, "GET /secret", fail, "http.request.method", "GET", "url.full", "https://u:secret@payments/secret?secret")
		client(ctx, tracer, "a.B/C", nil, "rpc.system", "grpc", "rpc.service", "a.B", "rpc.method", "C", "net.peer.name", "b")
		client(ctx, tracer, "ask", nil, "peer.service", "warehouse")
		_, internal := tracer.Start(ctx, "compute")
		internal.End()
	}
	calltest.Expect(t, rig.Calls(job),
		`1 sql db:5432 SELECT "a" FROM t WHERE b = ?`, "1 sql  SELECT a FROM t WHERE b = …", "1 redis redis SET", "1 mongodb mongodb find",
		"1 http payments:443 GET (1 failed)", "1 grpc b /a.B/C", "1 client warehouse ask")
	if r := rig.Next(); len(r.Phases) != 9 || strings.Contains(fmt.Sprint(r.Phases), "secret") {
		t.Errorf("the phases are %v", r.Phases)
	}
}

func TestACallThatIsSeenTwiceCountsOnce(t *testing.T) {
	rig := calltest.Start(t)
	tracer := tracerWith(NewSpanProcessor(rig.Profiler))
	calltest.Expect(t, rig.Calls(func(ctx context.Context) {
		ctx, root := tracer.Start(ctx, "job")
		defer root.End()
		query := func(ctx context.Context) { execctx.Call(ctx, "sql", "db", "SELECT a")(nil) }
		client(ctx, tracer, "around", query, "db.statement", "SELECT a")

		end := execctx.Call(ctx, "sql", "db", "SELECT a")
		client(ctx, tracer, "inside", nil, "db.statement", "SELECT a")
		client(ctx, tracer, "while the rows are open", nil, "http.method", "GET")
		end(nil)

		client(ctx, tracer, "while the body is open", query, "http.method", "GET")
		client(ctx, tracer, "vague", func(ctx context.Context) {
			ctx, put := tracer.Start(ctx, "PUT", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("http.method", "PUT")))
			defer put.End()
			client(ctx, tracer, "http.dns", nil)
		})
	}), "3 sql db SELECT a", "2 http  GET", "1 http  PUT")
}
