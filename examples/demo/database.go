package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"
)

const poolSize = 2

// openDatabase returns a real database/sql pool over a driver that stores nothing.
func openDatabase() *sql.DB {
	db := sql.OpenDB(tinyDriver{})
	db.SetMaxOpenConns(poolSize)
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

func (tinyConn) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	time.Sleep(3 * time.Millisecond)
	return driver.RowsAffected(17), nil
}
