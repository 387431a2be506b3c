package backend

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
)

// OpenDB returns a pool of connections to the database. tailprof has no wrapper on it.
func (a Addresses) OpenDB(connections int) *sql.DB {
	db := sql.OpenDB(connector(a.Database))
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

type connector string

func (connector) Driver() driver.Driver { return nil }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", string(c))
	return conn{socket}, err
}

type conn struct{ net.Conn }

func (c conn) roundTrip(statement string) error {
	if _, err := io.WriteString(c, statement+"\n"); err != nil {
		return err
	}
	_, err := c.Read(make([]byte, 1))
	return err
}

func (c conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c conn) Begin() (driver.Tx, error)           { return c, c.roundTrip("0s") }
func (c conn) Commit() error                       { return c.roundTrip("0s") }
func (c conn) Rollback() error                     { return c.roundTrip("0s") }

func (c conn) ExecContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, c.roundTrip(statement)
}

func (c conn) QueryContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Rows, error) {
	return &rows{left: 3}, c.roundTrip(statement)
}

type rows struct{ left int64 }

func (*rows) Columns() []string { return []string{"n"} }
func (*rows) Close() error      { return nil }

func (r *rows) Next(into []driver.Value) error {
	if r.left == 0 {
		return io.EOF
	}
	r.left--
	into[0] = r.left
	return nil
}
