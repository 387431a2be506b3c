package clients

import (
	"bytes"
	"context"
	"net"
	"testing"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/extra/redisotel/v9"
	"github.com/redis/go-redis/v9"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
	"github.com/tailprof/tailprof/middleware/redisprof"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// inRequests runs call in fast requests of ten calls, each with a recording span.
func inRequests(b *testing.B, call func(context.Context) error) {
	const callsPerRequest = 10
	rig := calltest.Start(b).Rig
	traced, span := sdktrace.NewTracerProvider().Tracer("").Start(b.Context(), "request")
	defer span.End()
	dbtest.Must(b, call(traced)) // to connect
	b.ReportAllocs()
	b.ResetTimer()
	for done := 0; done < b.N; done += callsPerRequest {
		dbtest.Must(b, rig.Do(traced, "job", func(ctx context.Context) (err error) {
			for i := 0; i < callsPerRequest && err == nil; i++ {
				err = call(ctx)
			}
			return err
		}))
	}
}

// replay stands in for a server, whose round trips vary by more than a wrapper costs.
// Once a client has written the same thing twice, it gets the last answer again.
type replay struct {
	net.Conn
	question, answer []byte
	pending          bytes.Reader
	replaying        bool
}

func dialReplay(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, address)
	return &replay{Conn: c}, err
}

func (r *replay) Write(b []byte) (int, error) {
	if r.replaying = bytes.Equal(b, r.question); r.replaying {
		r.pending.Reset(r.answer)
		return len(b), nil
	}
	r.question, r.answer = bytes.Clone(b), nil
	return r.Conn.Write(b)
}

func (r *replay) Read(b []byte) (int, error) {
	if r.replaying {
		return r.pending.Read(b)
	}
	n, err := r.Conn.Read(b)
	r.answer = append(r.answer, b[:n]...)
	return n, err
}

func (*replay) SetDeadline(time.Time) error      { return nil }
func (*replay) SetReadDeadline(time.Time) error  { return nil }
func (*replay) SetWriteDeadline(time.Time) error { return nil }

const statement = "SELECT 1 WHERE $1::int > 0"

func openPool(t testing.TB, wrap func(*pgxpool.Config)) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig("postgres://postgres@" + dbtest.Postgres(t) + "/postgres?sslmode=disable")
	dbtest.Must(t, err)
	wrap(config)
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	dbtest.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func BenchmarkPgx(b *testing.B) {
	for _, w := range []struct {
		name string
		wrap func(*pgxpool.Config)
	}{
		{"bare", func(*pgxpool.Config) {}},
		{"pgxprof", func(c *pgxpool.Config) { pgxprof.Watch(c) }},
		{"lockwatch", func(c *pgxpool.Config) { pgxprof.Watch(c, pgxprof.WithLockWatch()) }},
		{"otelpgx", func(c *pgxpool.Config) {
			c.ConnConfig.Tracer = otelpgx.NewTracer(otelpgx.WithTracerProvider(sdktrace.NewTracerProvider()))
		}},
	} {
		open := func(b *testing.B) *pgxpool.Pool {
			return openPool(b, func(c *pgxpool.Config) { c.ConnConfig.DialFunc = dialReplay; w.wrap(c) })
		}
		b.Run("call/"+w.name, func(b *testing.B) {
			c, err := open(b).Acquire(b.Context())
			dbtest.Must(b, err)
			defer c.Release()
			inRequests(b, func(ctx context.Context) error { _, err := c.Exec(ctx, statement, 1); return err })
		})
		b.Run("call+hold/"+w.name, func(b *testing.B) {
			pool := open(b)
			inRequests(b, func(ctx context.Context) error { _, err := pool.Exec(ctx, statement, 1); return err })
		})
	}
}

func BenchmarkRedis(b *testing.B) {
	address := dbtest.Redis(b)
	for _, w := range []struct {
		name string
		wrap func(*redis.Client)
	}{
		{"bare", func(*redis.Client) {}},
		{"redisprof", func(c *redis.Client) { redisprof.Watch(c) }},
		{"redisotel", func(c *redis.Client) {
			dbtest.Must(b, redisotel.InstrumentTracing(c, redisotel.WithTracerProvider(sdktrace.NewTracerProvider())))
		}},
	} {
		b.Run("call+hold/"+w.name, func(b *testing.B) {
			c := redis.NewClient(&redis.Options{Addr: address, Dialer: dialReplay, Protocol: 2})
			defer c.Close()
			w.wrap(c)
			inRequests(b, func(ctx context.Context) error { return c.Exists(ctx, "key").Err() })
		})
	}
}
