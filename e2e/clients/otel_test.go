package clients

import (
	"context"
	"testing"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/extra/redisotel/v9"
	"github.com/redis/go-redis/v9"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
	"github.com/tailprof/tailprof/middleware/redisprof"
	"github.com/tailprof/tailprof/otelprof"
)

func TestCallWithASpanCountsOnce(t *testing.T) {
	rig, spans := calltest.Start(t).Rig, tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(otelprof.NewSpanProcessor(rig.Profiler, spans)))
	pool := openPool(t, func(c *pgxpool.Config) {
		c.ConnConfig.Tracer = otelpgx.NewTracer(otelpgx.WithTracerProvider(provider))
		pgxprof.Watch(c, pgxprof.WithName("shop"))
	})
	options := redis.Options{Addr: dbtest.Redis(t)}
	inner, outer := redis.NewClient(new(options)), redis.NewClient(new(options))
	redisprof.Watch(outer, redisprof.WithName("cache"))
	for _, c := range []*redis.Client{inner, outer} {
		defer c.Close()
		dbtest.Must(t, redisotel.InstrumentTracing(c, redisotel.WithTracerProvider(provider)))
	}
	redisprof.Watch(inner, redisprof.WithName("cache"))

	record := dbtest.Do(rig, "job", func(ctx context.Context) {
		ctx, span := provider.Tracer("").Start(ctx, "request")
		defer span.End()
		_, err := pool.Exec(ctx, statement, 1)
		dbtest.Must(t, err)
		dbtest.Must(t, inner.Exists(ctx, "key").Err())
		dbtest.Must(t, outer.Del(ctx, "key").Err())
	})
	calltest.Expect(t, record.Calls, "1 sql shop SELECT ? WHERE ?::int > ?", "1 redis cache EXISTS", "1 redis cache DEL")
	if len(spans.Ended()) < 4 {
		t.Errorf("%d spans", len(spans.Ended()))
	}
}
