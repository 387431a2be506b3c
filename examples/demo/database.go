package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/tailprof/tailprof/middleware/sqlprof"
)

const poolSize = 2

// openDatabase returns a real database/sql pool over a driver that stores nothing.
func openDatabase(name string, connections int) *sql.DB {
	db := sqlprof.OpenDB(tinyDriver{}, sqlprof.WithName(name))
	db.SetMaxOpenConns(connections)
	return db
}

type tinyDriver struct{}

func (d tinyDriver) Driver() driver.Driver                      { return d }
func (tinyDriver) Open(string) (driver.Conn, error)             { return tinyConn{}, nil }
func (tinyDriver) Connect(context.Context) (driver.Conn, error) { return tinyConn{}, nil }

// tinyConn is a connection, and its transaction too.
type tinyConn struct{}

func (tinyConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c tinyConn) Begin() (driver.Tx, error)         { return c, nil }
func (tinyConn) Commit() error                       { return nil }
func (tinyConn) Rollback() error                     { return nil }
func (tinyConn) Close() error                        { return nil }

const roundTrip = 4 * time.Millisecond

func (tinyConn) QueryContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Rows, error) {
	select {
	case <-time.After(roundTrip):
		return new(oneRow), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// oneRow is the answer to every query.
type oneRow struct{ read bool }

func (*oneRow) Columns() []string { return []string{"n"} }
func (*oneRow) Close() error      { return nil }

func (r *oneRow) Next(dest []driver.Value) error {
	if r.read {
		return io.EOF
	}
	dest[0], r.read = int64(17), true
	return nil
}
