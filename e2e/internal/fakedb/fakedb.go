// Package fakedb is a database/sql driver whose statements take as long as they are asked to.
package fakedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/tailprof/tailprof/middleware/sqlprof"
)

// Open returns a pool, with or without sqlprof around its driver.
func Open(connections int, wrapped bool) (db *sql.DB) {
	if wrapped {
		db = sqlprof.OpenDB(conn{}, sqlprof.WithName("orders-db"), sqlprof.WithDialect("postgresql"))
	} else {
		db = sql.OpenDB(conn{})
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// Querier is a pool or a transaction.
type Querier interface {
	QueryRowContext(ctx context.Context, statement string, args ...any) *sql.Row
}

// Query runs a statement that takes d, and reads its row.
func Query(ctx context.Context, on Querier, statement string, d time.Duration) error {
	var n int64
	return on.QueryRowContext(ctx, statement, int64(d)).Scan(&n)
}

// Hold keeps a connection in a transaction while it calls work.
func Hold(ctx context.Context, db *sql.DB, work func(Querier) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	return errors.Join(work(tx), tx.Commit())
}

// conn has no state, so it is its own connector, driver and transaction.
type conn struct{}

func (c conn) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c conn) Open(string) (driver.Conn, error)             { return c, nil }
func (c conn) Driver() driver.Driver                        { return c }
func (c conn) Begin() (driver.Tx, error)                    { return c, nil }
func (conn) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (conn) ResetSession(context.Context) error             { return nil }
func (conn) IsValid() bool                                  { return true }
func (conn) Commit() error                                  { return nil }
func (conn) Rollback() error                                { return nil }
func (conn) Close() error                                   { return nil }

func (conn) QueryContext(_ context.Context, _ string, args []driver.NamedValue) (driver.Rows, error) {
	time.Sleep(time.Duration(args[0].Value.(int64)))
	return new(oneRow), nil
}

type oneRow struct{ read bool }

func (*oneRow) Columns() []string { return []string{"n"} }
func (*oneRow) Close() error      { return nil }

func (r *oneRow) Next(into []driver.Value) error {
	if r.read {
		return io.EOF
	}
	r.read, into[0] = true, int64(1)
	return nil
}
