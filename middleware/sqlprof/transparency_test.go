package sqlprof_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/sqlprof"
)

// What the driver is asked, and what the application gets, are the same with the
// wrapper as without.
func TestTheWrapperChangesNothing(t *testing.T) {
	rig := calltest.Start(t)
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			bare, wrapped := &fake{shape: shape}, &fake{shape: shape}
			exercise(context.Background(), t, bare, sql.OpenDB(bare))
			rig.Run("job", func(ctx context.Context) { exercise(ctx, t, wrapped, sqlprof.OpenDB(wrapped)) })
			for i, want := range bare.journal {
				if i >= len(wrapped.journal) || wrapped.journal[i] != want {
					t.Fatalf("after\n%s\ncomes %q, want %q", strings.Join(bare.journal[max(0, i-5):i], "\n"), wrapped.journal[i:min(i+1, len(wrapped.journal))], want)
				}
			}
		})
	}
}

func exercise(ctx context.Context, t *testing.T, f *fake, db *sql.DB) {
	defer db.Close()
	f.note("driver: %v, ping: %v", db.Driver() == f, db.PingContext(ctx))
	for _, query := range []string{"fine", "skip", "wrong", "skip wrong", "broken", "torn"} {
		for _, args := range [][]any{nil, {1, "a"}, {point{1, 2}}, {2i, uint8(3)}, {sql.Named("n", 1)}} {
			f.noteResult(db.ExecContext(ctx, query, args...))
			f.noteRows(db.QueryContext(ctx, query, args...))
			stmt, err := db.PrepareContext(ctx, query)
			if f.note("prepared: %v", err); err == nil {
				f.noteResult(stmt.ExecContext(ctx, args...))
				f.noteRows(stmt.QueryContext(ctx, args...))
				f.note("closed: %v", stmt.Close())
			}
		}
	}
	f.failNext = driver.ErrBadConn
	f.noteResult(db.ExecContext(ctx, "after a failed reset"))

	for _, opts := range []*sql.TxOptions{nil, {ReadOnly: true}, {Isolation: sql.LevelSerializable}} {
		for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
			tx, err := db.BeginTx(ctx, opts)
			if f.note("begun: %v", err); err == nil {
				f.noteResult(tx.Exec("inside"))
				f.note("ended: %v", end(tx))
			}
		}
	}
	cancelTransaction(ctx, t, f, db, db.BeginTx, func() bool { return db.Stats().InUse == 0 })

	conn, err := db.Conn(ctx)
	if err != nil {
		t.Fatal(err)
	}
	f.note("raw: %v", conn.Raw(func(c any) error { f.note("%T", sqlprof.Unwrap(c)); return nil }))
	_, keeps := f.shape(nil).(driver.Validator)
	cancelTransaction(ctx, t, f, db, conn.BeginTx, func() bool {
		f.mu.Lock()
		last := f.journal[len(f.journal)-1]
		f.mu.Unlock()
		return keeps && strings.Contains(last, "close pending") || db.Stats().OpenConnections == 0
	})
	f.noteResult(conn.ExecContext(ctx, "after a cancelled transaction"))
	f.note("given back: %v", conn.Close())
}

func cancelTransaction(ctx context.Context, t *testing.T, f *fake, db *sql.DB, begin func(context.Context, *sql.TxOptions) (*sql.Tx, error), over func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tx, err := begin(ctx, nil)
	if err == nil {
		_, err = tx.PrepareContext(ctx, "pending")
	}
	if err != nil {
		t.Fatal(err)
	}
	cancel()
	proftest.Eventually(t, "the transaction is rolled back", over)
	f.note("%d open, %v", db.Stats().OpenConnections, tx.Rollback())
}

func (f *fake) noteResult(result sql.Result, err error) {
	var n int64
	if err == nil {
		n, err = result.RowsAffected()
	}
	f.note("result: %d, %v, %v, %v", n, err, errors.Is(err, errSyntax), errors.Is(err, driver.ErrBadConn))
}

func (f *fake) noteRows(rows *sql.Rows, err error) {
	if f.note("rows: %v", err); err != nil {
		return
	}
	types, err := rows.ColumnTypes()
	f.note("%+v %v %v", *types[0], types[0].ScanType(), err)
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			var n int
			err := rows.Scan(&n)
			f.note("row: %d, %v", n, err)
		}
	}
	f.note("done: %v, %v", rows.Err(), rows.Close())
}

func TestOpenFindsTheDriver(t *testing.T) {
	if !slices.Contains(sql.Drivers(), "mysql") {
		sql.Register("mysql", &fake{shape: shapes["validates"]})
	}
	if _, err := sqlprof.Open("nonesuch", ""); err == nil || !strings.Contains(err.Error(), `unknown driver "nonesuch"`) {
		t.Errorf("an unknown driver gives %v", err)
	}
	rig := calltest.Start(t)
	for dsn, target := range map[string]string{
		"user:secret@/shop": "mysql",
		"mysql://user:secret@db:3306/shop?password=secret": "db:3306/shop",
		"mysql://user:123/secret?@db/shop":                 "mysql",
		"mysql://db;password=secret":                       "mysql",
	} {
		db, err := sqlprof.Open("mysql", dsn)
		if err != nil {
			t.Fatal(err)
		}
		calltest.Expect(t, rig.Calls(func(ctx context.Context) {
			_, _ = db.ExecContext(ctx, "DELETE FROM t # secret\nWHERE a = \"secret\"")
		}), "1 sql "+target+" DELETE FROM t WHERE a = ?")
		_ = db.Close()
	}
}
