package bench

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"

	"github.com/XSAM/otelsql"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/sqlprof"
)

// instant is a driver and a connection that answer at once, so that only the wrappers differ.
type instant struct{}

func (d instant) Driver() driver.Driver                        { return d }
func (d instant) Open(string) (driver.Conn, error)             { return d, nil }
func (d instant) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (instant) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (instant) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (instant) Close() error                                   { return nil }
func (instant) Columns() []string                              { return nil }
func (instant) Next([]driver.Value) error                      { return nil }

func (d instant) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return d, nil
}

const statement = "SELECT id, name, price FROM items WHERE order_id = $1"

func querying(t testing.TB, db *sql.DB) func(context.Context) {
	db.SetMaxIdleConns(64)
	t.Cleanup(func() { _ = db.Close() })
	return func(ctx context.Context) {
		rows, err := db.QueryContext(ctx, statement, 7)
		if err != nil {
			t.Fatal(err)
		}
		rows.Next()
		_ = rows.Close()
	}
}

// Each of steps is one use of something. "Call" and "Hold" compare with "nothing", and
// the wrappers with "bare". sqlprof's step is a call and a hold.
var steps = []struct {
	name  string
	start func(testing.TB) func(context.Context)
}{
	{"nothing", func(testing.TB) func(context.Context) { return func(context.Context) {} }},
	{"Call", func(testing.TB) func(context.Context) {
		return func(ctx context.Context) { execctx.Call(ctx, "sql", "db", statement)(nil) }
	}},
	{"Hold", func(testing.TB) func(context.Context) {
		pool := execctx.NewResource("pool", 10)
		return func(ctx context.Context) { pool.Hold(ctx)() }
	}},
	{"bare", func(t testing.TB) func(context.Context) { return querying(t, sql.OpenDB(instant{})) }},
	{"sqlprof", func(t testing.TB) func(context.Context) { return querying(t, sqlprof.OpenDB(instant{})) }},
	{"otelsql", func(t testing.TB) func(context.Context) {
		// At its cheapest while it traces: one span for a query, and no metrics SDK.
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
		t.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
		return querying(t, otelsql.OpenDB(instant{}, otelsql.WithTracerProvider(provider),
			otelsql.WithSpanOptions(otelsql.SpanOptions{OmitRows: true, OmitConnResetSession: true})))
	}},
}

// requester returns a func that runs a fast request with n steps.
func requester(t testing.TB, step func(context.Context), n int) func() {
	prof := proftest.Start(t, tailprof.Config{Timeline: tailprof.TimelineOff}).Profiler
	job := func(ctx context.Context) error {
		for range n {
			step(ctx)
		}
		return nil
	}
	return func() { _ = prof.Do(context.Background(), "job", job) }
}

// An operation is a whole request. Its first call also pays for the request's record.
func BenchmarkCalls(b *testing.B) {
	for _, n := range []int{1, 10} {
		for _, s := range steps {
			b.Run(fmt.Sprintf("%d/%s", n, s.name), func(b *testing.B) {
				request := requester(b, s.start(b), n)
				b.ReportAllocs()
				for b.Loop() {
					request()
				}
			})
		}
	}
}

func BenchmarkCallsParallel(b *testing.B) {
	for _, s := range steps {
		b.Run("10/"+s.name, func(b *testing.B) {
			request := requester(b, s.start(b), 10)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request()
				}
			})
		})
	}
}

func TestAStepAddsAtMostTwoAllocations(t *testing.T) {
	if proftest.Race {
		t.Skip("the race detector allocates")
	}
	allocs := map[string]float64{}
	for _, s := range steps {
		allocs[s.name] = testing.AllocsPerRun(1000, requester(t, s.start(t), 1))
	}
	if allocs["Call"]-allocs["nothing"] > 2 || allocs["Hold"]-allocs["nothing"] > 2 || allocs["sqlprof"]-allocs["bare"] > 2 {
		t.Errorf("the allocations of a request are %v", allocs)
	}
}
