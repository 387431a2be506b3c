// Package fakesql puts a driver that does nothing behind database/sql's real pool.
// It imports nothing of tailprof, so that any package's tests can use it.
package fakesql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
)

// Hang is a statement whose execution lasts until its context ends.
const Hang = "hang"

// Open returns a pool of at most so many connections, or with 0 of any number.
func Open(connections int) *sql.DB {
	db := sql.OpenDB(conn{})
	db.SetMaxOpenConns(connections)
	return db
}

// conn has no state, so it is its own connector, transaction and rows.
type conn struct{}

func (c conn) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c conn) Begin() (driver.Tx, error)                    { return c, nil }
func (conn) Driver() driver.Driver                          { return nil }
func (conn) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (conn) Commit() error                                  { return nil }
func (conn) Rollback() error                                { return nil }
func (conn) Close() error                                   { return nil }
func (conn) Columns() []string                              { return nil }
func (conn) Next([]driver.Value) error                      { return io.EOF }

func (c conn) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return c, nil
}

func (conn) ExecContext(ctx context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	if statement == Hang {
		<-ctx.Done()
	}
	return driver.ResultNoRows, nil
}
