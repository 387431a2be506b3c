package pgxprof_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// database is a test's own, with a table of ten accounts, and a role of the same name.
type database struct {
	t             *testing.T
	address, name string
	admin         *pgx.Conn
}

var databases atomic.Int64

func newDatabase(t *testing.T) *database {
	server := &database{t: t, address: dbtest.Postgres(t), name: "postgres"}
	server.admin = server.connect("postgres", "")
	d := &database{t: t, address: server.address, name: fmt.Sprint("shop", databases.Add(1))}
	server.exec("CREATE DATABASE " + d.name)
	d.admin = d.connect("postgres", "")
	d.exec(`CREATE TABLE accounts (id int PRIMARY KEY, note text); INSERT INTO accounts SELECT generate_series(1, 10);
		GRANT ALL ON accounts TO PUBLIC; CREATE ROLE ` + d.name + " LOGIN")
	return d
}

func (d *database) url(role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, dbtest.Password, d.address, d.name)
}

func (d *database) connect(role, application string) *pgx.Conn {
	c, err := pgx.Connect(d.t.Context(), d.url(role)+"&application_name="+application)
	dbtest.Must(d.t, err)
	d.t.Cleanup(func() { _ = c.Close(context.Background()) })
	return c
}

func (d *database) exec(sql string) {
	d.t.Helper()
	_, err := d.admin.Exec(d.t.Context(), sql)
	dbtest.Must(d.t, err)
}

// sessions counts the database's sessions that meet a condition.
func (d *database) sessions(condition string) (n int) {
	d.t.Helper()
	dbtest.Must(d.t, d.admin.QueryRow(d.t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "+condition).Scan(&n))
	return n
}

func (d *database) config(size int32) *pgxpool.Config {
	config, err := pgxpool.ParseConfig(d.url(d.name))
	dbtest.Must(d.t, err)
	config.MaxConns = size
	return config
}

func (d *database) open(config *pgxpool.Config) *pgxpool.Pool {
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	dbtest.Must(d.t, err)
	d.t.Cleanup(func() {
		// Close waits for connections that a failed test may never give back.
		if !d.t.Failed() {
			pool.Close()
		}
	})
	return pool
}

func (d *database) watched(size int32, opts ...pgxprof.Option) *pgxpool.Pool {
	config := d.config(size)
	pgxprof.Watch(config, opts...)
	return d.open(config)
}
