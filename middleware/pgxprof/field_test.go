package pgxprof_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
	"github.com/tailprof/tailprof/middleware/sqlprof"
	"github.com/tailprof/tailprof/report"
)

// client is a pool of pgx or of database/sql. Each field is one line of an application.
type client struct {
	exec func(ctx context.Context, sql string, args ...any) error
	// begin and query take a connection until done. Only taking it is subject to ctx.
	begin, query func(ctx context.Context) (done func(), err error)
}

func pgxClient(d *database, size int) client {
	pool := d.watched(int32(size))
	return client{
		exec: func(ctx context.Context, sql string, args ...any) error {
			_, err := pool.Exec(ctx, sql, args...)
			return err
		},
		begin: func(ctx context.Context) (func(), error) {
			tx, err := pool.Begin(ctx)
			return func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }, err
		},
		query: func(ctx context.Context) (func(), error) {
			rows, err := pool.Query(context.WithoutCancel(ctx), "TABLE accounts")
			return rows.Close, err
		},
	}
}

func sqlClient(d *database, size int) client {
	db, err := sqlprof.Open("pgx", d.url(d.name))
	dbtest.Must(d.t, err)
	d.t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return client{
		exec: func(ctx context.Context, sql string, args ...any) error {
			_, err := db.ExecContext(ctx, sql, args...)
			return err
		},
		begin: func(ctx context.Context) (func(), error) {
			c, err := db.Conn(ctx)
			return func() { _ = c.Close() }, err
		},
		query: func(context.Context) (func(), error) {
			rows, err := db.Query("TABLE accounts") //nolint:rowserrcheck // leaking them is the case
			return func() { _ = rows.Close() }, err
		},
	}
}

const poolSize = 4

func withEachClient(t *testing.T, size int, test func(*testing.T, *database, client, *dbtest.Service)) {
	for name, open := range map[string]func(*database, int) client{"pgxprof": pgxClient, "sqlprof": sqlClient} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			c, s := open(d, size), dbtest.NewService(t)
			s.Route("/item", func(ctx context.Context) error {
				ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
				defer cancel()
				return c.exec(ctx, "SELECT note FROM accounts WHERE id = $1", 1)
			})
			test(t, d, c, s)
		})
	}
}

func TestEachRequestWantsASecondConnection(t *testing.T) {
	withEachClient(t, poolSize, func(_ *testing.T, _ *database, c client, s *dbtest.Service) {
		patience := time.Second
		if dbtest.Long() {
			patience = 20 * time.Second
		}
		var first sync.WaitGroup
		var taken atomic.Int64
		first.Add(poolSize)
		s.Route("/transfer", func(ctx context.Context) error {
			short, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
			defer cancel()
			done, err := c.begin(short)
			if err != nil {
				return err
			}
			defer done()
			if taken.Add(1) <= poolSize {
				first.Done()
			}
			first.Wait()
			ctx, cancel = context.WithTimeout(ctx, patience)
			defer cancel()
			return c.exec(ctx, "SELECT 1")
		})
		dbtest.Load(func(int) { s.Send("/transfer") })
		s.Judge("/transfer", func(r *report.Report) error {
			if len(r.Blames) == 0 || r.Blames[0].RequestName != "GET /transfer" || !dbtest.Has(r.Blames[0].Taken, "Client.func") {
				return errors.New("the holders are not these requests, with their line")
			}
			return dbtest.Says(r, "deadlock", "field_test.go")
		})
	})
}

func TestLeakedRows(t *testing.T) {
	withEachClient(t, poolSize, func(t *testing.T, _ *database, c client, s *dbtest.Service) {
		s.Route("/report", func(ctx context.Context) error {
			done, err := c.query(ctx)
			t.Cleanup(done)
			return err
		})
		for range poolSize {
			s.Get("/report")
		}
		dbtest.Load(func(int) { s.Send("/item") })
		s.Judge("/item", func(r *report.Report) error {
			if err := dbtest.Blames(r, "GET /report", "Client.func"); err != nil {
				return err
			}
			if b := r.Blames[0]; b.Units != poolSize || b.Ended <= 0 || b.For < b.Ended {
				return fmt.Errorf("the holder is %+v", b)
			}
			return dbtest.Says(r, "a connection", "ended", "taken at field_test.go")
		})
	})
}

func TestLongStatementsFillThePool(t *testing.T) {
	withEachClient(t, poolSize, func(t *testing.T, d *database, c client, s *dbtest.Service) {
		s.Route("/export", func(ctx context.Context) error { return c.exec(ctx, "SELECT pg_sleep(2)") })
		for range poolSize {
			s.Send("/export")
		}
		dbtest.Eventually(t, "the exports run", func() bool { return d.sessions("wait_event = 'PgSleep'") == poolSize })
		dbtest.Load(func(i int) {
			if i%45 == 44 { // a little more than the pool can serve
				s.Send("/export")
			} else {
				s.Send("/item")
			}
		})
		s.Judge("/item", func(r *report.Report) error {
			return errors.Join(dbtest.Blames(r, "GET /export", "Client.func"), dbtest.Says(r, "a connection", "pg_sleep"))
		})
	})
}

func TestManyLikeStatements(t *testing.T) {
	withEachClient(t, 32, func(_ *testing.T, _ *database, c client, s *dbtest.Service) {
		s.Route("/order", func(ctx context.Context) (err error) {
			for i := 0; i < 100 && err == nil; i++ {
				err = c.exec(ctx, fmt.Sprintf("SELECT pg_sleep(0.002) FROM accounts WHERE id = %d", 1+i%10))
			}
			return err
		})
		dbtest.Load(func(i int) { s.Send([]string{"/order", "/item"}[min(i%10, 1)]) })
		s.Judge("/order", func(r *report.Report) error {
			return dbtest.Says(r, "100 like statements", "FROM accounts WHERE id = ?", "field_test.go")
		})
	})
}

// unblockOnceSeen runs a statement in a slow request, and calls unblock when the
// lock watch has seen it wait.
func unblockOnceSeen(t *testing.T, s *dbtest.Service, pool *pgxpool.Pool, unblock func()) *report.Report {
	ctx, wait := dbtest.Go(s.Rig, "victim", func(ctx context.Context) { _, _ = pool.Exec(ctx, updateFirst) })
	dbtest.Eventually(t, "the lock is seen", func() bool { return len(dbtest.RecordOf(ctx).Wait("a row lock").Holders) > 0 })
	time.Sleep(400 * time.Millisecond) // most of the wait comes after the last question
	unblock()
	wait()
	for {
		if r := s.Next(); r.Name == "victim" {
			return r
		}
	}
}

func TestVerdictsOfLocks(t *testing.T) {
	d, s := newDatabase(t), dbtest.NewService(t)
	pool := d.watched(2, pgxprof.WithLockWatch())
	want := func(r *report.Report, culprit string, texts ...string) {
		t.Helper()
		t.Log(r.Verdict)
		if err := dbtest.Says(r, texts...); err != nil || !strings.HasPrefix(r.Culprit, culprit) || r.CulpritProbable {
			t.Errorf("%s (culprit %q): %v", r.Verdict, r.Culprit, err)
		}
	}

	slow := s.Profile(func(ctx context.Context) {
		_, _ = pool.Exec(ctx, "UPDATE accounts SET note = pg_sleep(0.4) /* secret */ WHERE id = $1 AND $2 <> ''", 1, "secret")
	})
	if want(slow, "", "UPDATE accounts"); slow.Culprit != "" || strings.Contains(slow.Verdict, "lock ") {
		t.Errorf("a slow statement reads %q, with the culprit %q", slow.Verdict, slow.Culprit)
	}

	paid := make(chan struct{})
	s.Route("/transfer", func(ctx context.Context) error { return transact(ctx, pool, paid, updateFirst) })
	s.Send("/transfer")
	dbtest.Eventually(t, "the row is locked", func() bool { return d.sessions("backend_xid IS NOT NULL") == 1 })
	want(unblockOnceSeen(t, s, pool, func() { close(paid) }), "GET /transfer",
		"waiting for a row lock in UPDATE accounts", "held by GET /transfer, which is waiting for payments:443")

	outsider := lockTest{d, s.Rig}.outsider(d.name, updateFirst)
	r := unblockOnceSeen(t, s, pool, func() { _ = outsider.Close(t.Context()) })
	if want(r, "backfill", "waiting for a row lock", "held by backfill", "whose last statement was"); len(r.Blames) == 0 || !strings.Contains(r.Blames[0].Activity, "UPDATE accounts SET note = ?") {
		t.Errorf("the holders are %+v", r.Blames)
	}
	dbtest.WantNoSecret(t, s.Rig, "UPDATE accounts SET note = ?")
}
