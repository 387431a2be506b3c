//go:build libsqlite3 && cgo

package calls

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/middleware/sqlprof"
)

func openShop(t *testing.T, connections int) *sql.DB {
	db, err := sqlprof.Open("sqlite3", filepath.Join(t.TempDir(), "shop.db"))
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
		db.SetMaxOpenConns(connections)
		_, err = db.Exec("CREATE TABLE items (order_id INTEGER PRIMARY KEY, name TEXT); INSERT INTO items VALUES (1, 'a'), (2, 'b')")
	}
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func TestSQLiteWorksAsItDoesBare(t *testing.T) {
	db := openShop(t, 1)
	calltest.Expect(t, calltest.Start(t).Calls(func(ctx context.Context) {
		var name string
		// SQLite takes text in double quotes for a string if no column has that name.
		err := db.QueryRowContext(ctx, `SELECT name FROM "items" WHERE name != 'C:\' AND name != "secret" AND order_id = :id`, sql.Named("id", 2)).Scan(&name)
		if err != nil || name != "b" {
			t.Errorf("the query gives %q, %v", name, err)
		}
		var refusal sqlite3.Error
		if _, err := db.ExecContext(ctx, "INSERT INTO items VALUES (1, 'secret')"); !errors.As(err, &refusal) || refusal.Code != sqlite3.ErrConstraint {
			t.Errorf("a duplicate gives %#v", err)
		}
		conn, err := db.Conn(ctx)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if err := conn.Raw(func(c any) error {
			return sqlprof.Unwrap(c).(*sqlite3.SQLiteConn).RegisterFunc("seven", func() int { return 7 }, true)
		}); err != nil {
			t.Error(err)
		}
		if err := conn.QueryRowContext(ctx, "SELECT seven()").Scan(&name); err != nil || name != "7" {
			t.Errorf("a function of the connection gives %q, %v", name, err)
		}
	}), `1 sql sqlite3 SELECT name FROM "items" WHERE name != ? AND name != ? AND order_id = ?`,
		"1 sql sqlite3 INSERT INTO items VALUES (?) (1 failed)", "1 sql sqlite3 SELECT seven()")
	if _, ok := db.Driver().(*sqlite3.SQLiteDriver); !ok {
		t.Errorf("the driver is a %T", db.Driver())
	}
}
