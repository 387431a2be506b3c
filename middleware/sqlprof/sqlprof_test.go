package sqlprof_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/sqlprof"
)

func open(t *testing.T, shape, name string, limit int) *sql.DB {
	db := sqlprof.OpenDB(&fake{shape: shapes[shape]}, sqlprof.WithName(name), sqlprof.WithDialect("PostgreSQL"))
	db.SetMaxOpenConns(limit)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestEachStatementCountsOnce(t *testing.T) {
	rig := calltest.Start(t)
	for shape := range shapes {
		db := open(t, shape, "db", 0)
		calltest.Expect(t, rig.Calls(func(ctx context.Context) {
			for i := range 3 {
				_, _ = db.ExecContext(ctx, fmt.Sprintf(`UPDATE "t" SET a = %d`, i))
				_ = db.QueryRowContext(ctx, "SELECT skip WHERE a = $1", "secret").Scan(new(int))
			}
			_, _ = db.ExecContext(ctx, "wrong")
			_, _ = db.ExecContext(context.Background(), "nobody's")
			rows, _ := db.QueryContext(ctx, "torn")
			for rows.Next() {
				continue
			}
			tx, _ := db.BeginTx(ctx, nil)
			stmt, _ := tx.Prepare("prepared")
			_, _ = stmt.Exec()
			_, _ = stmt.Exec()
			_ = tx.Commit()
		}), `3 sql db UPDATE "t" SET a = ?`, "3 sql db SELECT skip WHERE a = ?", "1 sql db wrong (1 failed)",
			"1 sql db torn (1 failed)", "1 sql db BEGIN", "2 sql db prepared", "1 sql db COMMIT")
	}
}

func TestACallLastsUntilItsRowsAreClosed(t *testing.T) {
	db := open(t, "validates", "db", 0)
	var took time.Duration
	calls := calltest.Start(t).Calls(func(ctx context.Context) {
		start := time.Now()
		rows, _ := db.QueryContext(ctx, "SELECT a")
		time.Sleep(20 * time.Millisecond)
		_ = rows.Close()
		took = time.Since(start)
		time.Sleep(20 * time.Millisecond)
	})
	if len(calls) != 1 || calls[0].Total < 20*time.Millisecond || calls[0].Total > took {
		t.Errorf("rows that were open for %v give %+v", took, calls)
	}
}

// timeOut waits for a connection in vain, and tells the request what samples would
// where they cannot read the pool's address.
func timeOut(db *sql.DB) func(context.Context) { return timeOutAt(db, 0) }

func timeOutAt(db *sql.DB, address uintptr) func(context.Context) {
	return func(ctx context.Context) {
		short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		from := clock.Now()
		_ = db.PingContext(short)
		request.From(ctx).SawPoolWait(evidence.Range{From: from, To: clock.Now()}, request.From(ctx).Goroutine(), uint64(address))
	}
}

func leakRows(ctx context.Context, db *sql.DB) { _, _ = db.QueryContext(ctx, "SELECT 'secret'") }

func holders(waits []evidence.ResourceWait) (text string) {
	for _, w := range waits {
		text += fmt.Sprintf("%s of %d:", w.Resource, w.Units)
		for _, h := range w.Holders {
			text += fmt.Sprintf(" %d by %q in %s;", h.Units, h.Name, calltest.Place(h))
		}
	}
	return text
}

func TestAWaitThatTimedOutKnowsTheHolders(t *testing.T) {
	rig := calltest.Start(t)
	for shape := range shapes {
		db := open(t, shape, "db", 2)
		rig.Run("innocent", func(ctx context.Context) {
			_, _ = db.ExecContext(ctx, "broken")
			_, _ = db.ExecContext(ctx, "fine")
		})
		for range 2 { // one from the pool, and a new one
			rig.Run("report", func(ctx context.Context) { leakRows(ctx, db) })
		}
		waits := rig.Waits(timeOut(db))
		if got := holders(waits); got != `db of 2: 2 by "report" in leakRows;` {
			t.Fatalf("%s: %s", shape, got)
		}
		if h := waits[0].Holders[0]; h.Ended == 0 || h.Deadlock || h.Own || h.Call == nil || h.Call.What != "SELECT ?" {
			t.Errorf("%s: the holder is %+v", shape, h)
		}
		_ = db.Close()
	}
}

func TestAQueryWithoutAContextIsHeldByItsHandler(t *testing.T) {
	rig, db := calltest.Start(t), open(t, "validates", "db", 1)
	rig.Run("report", func(context.Context) { leakRows(context.Background(), db) })
	if got := holders(rig.Waits(timeOut(db))); got != `db of 1: 1 by "report" in leakRows;` {
		t.Error(got)
	}
}

func TestAConnectionFromTheBackgroundIsItsFirstUsers(t *testing.T) {
	rig, db := calltest.Start(t), open(t, "validates", "db", 1)
	first, _ := db.Conn(t.Context())
	leaked := make(chan bool)
	go func() {
		rig.Run("report", func(ctx context.Context) { leakRows(ctx, db) })
		close(leaked)
	}()
	proftest.Eventually(t, "the report waits", func() bool { return db.Stats().WaitCount == 1 })
	_ = first.Raw(func(any) error { return driver.ErrBadConn })
	<-leaked
	if got := holders(rig.Waits(timeOut(db))); got != `db of 1: 1 by "report" in leakRows;` {
		t.Error(got)
	}
}

func TestPoolsAreNeverMixedUp(t *testing.T) {
	rig := calltest.Start(t)
	a, b, bare := open(t, "resets", "a", 1), open(t, "resets", "b", 1), sql.OpenDB(&fake{shape: shapes["resets"]})
	defer bare.Close()
	bare.SetMaxOpenConns(1)
	for name, db := range map[string]*sql.DB{"in a": a, "in b": b, "in bare": bare} {
		rig.Run(name, func(ctx context.Context) { leakRows(ctx, db) })
	}
	if got := holders(rig.Waits(timeOut(bare))); got != "" {
		t.Errorf("a wait for a pool that is not wrapped is laid to %s", got)
	}
	if got := holders(rig.Waits(timeOut(b))); got != `b of 1: 1 by "in b" in leakRows;` {
		t.Errorf("a wait for the only pool with waiters is laid to %s", got)
	}
	if got := holders(rig.Waits(timeOut(a))); got != `a of 1: 1 by "in a" in leakRows;` {
		t.Errorf("a wait for the other pool, later, is laid to %s", got)
	}

	queue := make(chan *sql.DB)
	defer close(queue)
	go func() {
		for db := range queue {
			go func() { _ = db.PingContext(t.Context()) }()
		}
	}()
	// Others queue at both wrapped pools meanwhile. Only the address tells then, which real samples may read too.
	for db, want := range map[*sql.DB]string{a: `a of 1: 1 by "in a" in leakRows;`, b: `b of 1: 1 by "in b" in leakRows;`, bare: ""} {
		for _, address := range []uintptr{0, reflect.ValueOf(db).Pointer()} {
			got := holders(rig.Waits(func(ctx context.Context) {
				queue <- a
				queue <- b
				timeOutAt(db, address)(ctx)
			}))
			if got != want && (got != "" || address != 0) {
				t.Errorf("with the address %#x, a wait is laid to %q, not %q", address, got, want)
			}
		}
	}
}
