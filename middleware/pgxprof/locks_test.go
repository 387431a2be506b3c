package pgxprof_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
)

const (
	updateFirst  = "UPDATE accounts SET note = 'secret' WHERE id = 1"
	updateSecond = "UPDATE accounts SET note = 'secret' WHERE id = 2"
	lockWatch    = "application_name = 'tailprof lock watch'"
)

// transact runs statements in a transaction, which then waits for payments until
// release is closed.
func transact(ctx context.Context, pool *pgxpool.Pool, release <-chan struct{}, statements ...string) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		for _, sql := range statements {
			if _, err := tx.Exec(ctx, sql); err != nil {
				return err
			}
		}
		defer execctx.Call(ctx, "http", "payments:443", "POST")(nil)
		<-release
		return nil
	})
}

// lockTest runs requests that stay in their transactions until the test ends.
type lockTest struct {
	*database
	rig *proftest.Rig
}

func newLockTest(t *testing.T) lockTest {
	t.Parallel()
	return lockTest{newDatabase(t), calltest.Start(t).Rig}
}

func (l lockTest) start(pool *pgxpool.Pool, name string, statements ...string) context.Context {
	ctx, _ := dbtest.Go(l.rig, name, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.t.Context(), cancel)()
		_ = transact(ctx, pool, ctx.Done(), statements...)
	})
	return ctx
}

func (l lockTest) await(condition string) {
	l.t.Helper()
	dbtest.Eventually(l.t, "a session has "+condition, func() bool { return l.sessions(condition) > 0 })
}

func (l lockTest) awaitPayments(ctx context.Context) {
	l.t.Helper()
	dbtest.Eventually(l.t, "a request calls payments", func() bool {
		return slices.ContainsFunc(dbtest.RecordOf(ctx).Calls, func(c evidence.Call) bool { return c.Kind == "http" })
	})
}

// outsider holds the locks of a statement on a connection that is not watched.
func (l lockTest) outsider(role, sql string) *pgx.Conn {
	c := l.connect(role, "backfill")
	_, err := c.Exec(l.t.Context(), "BEGIN; "+sql)
	dbtest.Must(l.t, err)
	return c
}

func (l lockTest) wantBlocker(ctx context.Context, lock, want string) evidence.Holder {
	l.t.Helper()
	dbtest.Eventually(l.t, "the wait for "+lock+" is seen", func() bool { return len(dbtest.RecordOf(ctx).Wait(lock).Holders) > 0 })
	wait := dbtest.RecordOf(ctx).Wait(lock)
	if got := dbtest.Holders(wait); got != want {
		l.t.Errorf("the holders are %q, want %q", got, want)
	}
	return wait.Holders[0]
}

func (l lockTest) awaitStatus(on bool, why string) {
	l.t.Helper()
	dbtest.Eventually(l.t, "the status says "+why, func() bool {
		source := l.rig.Status().Sources["lock watch "+l.address+"/"+l.name]
		return source.On == on && strings.Contains(source.Why, why)
	})
}

func TestChainIsFollowedToOurRequestInAnotherPool(t *testing.T) {
	l := newLockTest(t)
	pool := l.watched(2, pgxprof.WithLockWatch())
	l.awaitPayments(l.start(l.watched(1), "transfer", updateFirst))
	l.start(pool, "in between", updateSecond, updateFirst)
	l.await("wait_event_type = 'Lock'")
	h := l.wantBlocker(l.start(pool, "victim", updateSecond), "a row lock", "1 transfer: POST")
	if h.RequestID == "" || h.Session != "" || !dbtest.Has(h.Taken, "_test.transact") {
		t.Errorf("the holder is %+v", h)
	}
	if n := l.sessions(lockWatch); n != 1 {
		t.Errorf("the lock watch has %d connections", n)
	}
}

func TestBlockerOutsideTheProcess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ lock, blocker, victim, want string }{
		{"a row lock", updateFirst, updateFirst, "BEGIN; UPDATE accounts SET note = ? WHERE id = ?"},
		{"a table lock", "LOCK accounts", "TABLE accounts", "BEGIN; LOCK accounts"},
		{"an advisory lock", "SELECT pg_advisory_lock(7)", "SELECT pg_advisory_lock(7)", "BEGIN; SELECT pg_advisory_lock(?)"},
	} {
		t.Run(c.lock, func(t *testing.T) {
			l := newLockTest(t)
			pid := l.outsider(l.name, c.blocker).PgConn().PID()
			h := l.wantBlocker(l.start(l.watched(1, pgxprof.WithLockWatch()), "victim", c.victim), c.lock, "1 backfill: "+c.want)
			if want := fmt.Sprintf("pid %d, idle in transaction", pid); h.Session != want {
				t.Errorf("the session is %q, want %q", h.Session, want)
			}
		})
	}
}

func TestBlockerOfAnotherRoleHasNoStatement(t *testing.T) {
	l := newLockTest(t)
	l.outsider("postgres", updateFirst)
	l.wantBlocker(l.start(l.watched(1, pgxprof.WithLockWatch()), "victim", updateFirst), "a row lock", "1 backfill")
	l.awaitStatus(true, "pg_read_all_stats")
}

func TestAdvisoryLockLeftOnAConnectionIsNotItsNextUsers(t *testing.T) {
	l := newLockTest(t)
	other := l.watched(1)
	_, err := other.Exec(t.Context(), "SELECT pg_advisory_lock(7)")
	dbtest.Must(t, err)
	ctx := l.start(l.watched(1, pgxprof.WithLockWatch()), "victim", "SELECT pg_advisory_lock(7)")
	first := l.wantBlocker(ctx, "an advisory lock", "1 another session: SELECT pg_advisory_lock(?)")
	take(t, l.rig, other, "innocent")
	dbtest.Eventually(t, "the watch asks again", func() bool { return dbtest.RecordOf(ctx).Wait("an advisory lock").Holders[0].Held != first.Held })
	l.wantBlocker(ctx, "an advisory lock", "1 another session: SELECT pg_advisory_lock(?)")
}

func TestDeadlockInsideTheDatabase(t *testing.T) {
	l := newLockTest(t)
	l.exec("ALTER ROLE " + l.name + " SET deadlock_timeout = '1h'")
	other := l.outsider(l.name, updateSecond)
	ctx := l.start(l.watched(1, pgxprof.WithLockWatch()), "victim", updateFirst, updateSecond)
	l.await("wait_event_type = 'Lock'")
	var blocked sync.WaitGroup
	blocked.Go(func() { _, _ = other.Exec(t.Context(), updateFirst) })
	t.Cleanup(blocked.Wait)
	dbtest.Eventually(t, "the deadlock is seen", func() bool {
		holders := dbtest.RecordOf(ctx).Wait("a row lock").Holders
		return len(holders) == 1 && holders[0].Deadlock && holders[0].Name == "backfill"
	})
}

func TestSlowStatementIsNoLockAndTheConnectionCloses(t *testing.T) {
	l := newLockTest(t)
	config := l.config(1)
	var connects atomic.Int64
	config.BeforeConnect = func(context.Context, *pgx.ConnConfig) error { connects.Add(1); return nil }
	pgxprof.Watch(config, pgxprof.WithLockWatch())
	pool := l.open(config)

	// Rows that outlive their request give no reason to ask.
	var leaked pgx.Rows
	dbtest.Do(l.rig, "leak", func(ctx context.Context) {
		leaked, _ = l.watched(1, pgxprof.WithLockWatch()).Query(ctx, "TABLE accounts")
	})
	defer leaked.Close()

	stopped, stop := context.WithCancel(t.Context())
	_, wait := dbtest.Go(l.rig, "slow", func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(stopped, cancel)
		_, _ = pool.Exec(ctx, "SELECT pg_sleep(60)")
	})
	l.awaitStatus(true, "answered")
	stop()
	for _, w := range wait().Waits {
		if w.Noun != "a connection" {
			t.Errorf("it waited for %s", w.Noun)
		}
	}
	if connects.Load() != 2 {
		t.Errorf("BeforeConnect ran %d times, want once for the pool and once for the watch", connects.Load())
	}
	dbtest.Eventually(t, "the watch's connection closes", func() bool { return l.sessions(lockWatch) == 0 })
}

func TestSteppingBack(t *testing.T) {
	t.Parallel()
	for why, prepare := range map[string]func(lockTest){
		"no right to ask: permission denied for function": func(l lockTest) { l.exec("REVOKE ALL ON FUNCTION pg_blocking_pids FROM PUBLIC") },
		"no right to ask: permission denied for view":     func(l lockTest) { l.exec("REVOKE ALL ON pg_stat_activity FROM PUBLIC") },
		"no free connection":                              func(l lockTest) { l.exec("ALTER ROLE " + l.name + " CONNECTION LIMIT 1") },
		"a pooler":                                        func(l lockTest) { l.address = dbtest.Pooler(l.t) },
	} {
		t.Run(why, func(t *testing.T) {
			l := newLockTest(t)
			blocker := l.outsider("postgres", updateFirst)
			prepare(l)
			ctx := l.start(l.watched(1, pgxprof.WithLockWatch()), "victim", updateFirst)
			l.awaitStatus(false, why)
			dbtest.Must(t, blocker.Close(t.Context()))
			l.awaitPayments(ctx)
			if wait := dbtest.RecordOf(ctx).Wait("a row lock"); len(wait.Waits) > 0 {
				t.Errorf("it claims %+v", wait)
			}
		})
	}
}

func TestStuckWatchHoldsUpNoRequest(t *testing.T) {
	l := newLockTest(t)
	config := l.config(1)
	var connects atomic.Int64
	stuck, release := make(chan struct{}), make(chan struct{})
	config.BeforeConnect = func(context.Context, *pgx.ConnConfig) error {
		if connects.Add(1) > 1 {
			close(stuck)
			<-release
			panic("the host's hook")
		}
		return nil
	}
	pgxprof.Watch(config, pgxprof.WithLockWatch())
	blocker := l.outsider(l.name, updateFirst)
	ctx := l.start(l.open(config), "victim", updateFirst, updateSecond)
	<-stuck
	dbtest.Must(t, blocker.Close(t.Context()))
	l.awaitPayments(ctx)
	close(release)
	l.awaitStatus(false, "panic: the host's hook")
}
