package sqlprof_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
)

// fake is a driver that keeps a journal of what it is asked. A statement's words
// tell it how to behave.
type fake struct {
	shape func(*oldConn) driver.Conn

	mu       sync.Mutex
	journal  []string
	conns    int
	failNext error // for the next ResetSession
}

func (f *fake) note(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.journal = append(f.journal, fmt.Sprintf(format, args...))
}

func (f *fake) Driver() driver.Driver            { return f }
func (f *fake) Open(string) (driver.Conn, error) { return f.Connect(context.Background()) }
func (f *fake) Close() error                     { f.note("close the connector"); return nil }

func (f *fake) Connect(context.Context) (driver.Conn, error) {
	f.mu.Lock()
	f.conns++
	c := &oldConn{f, f.conns}
	f.mu.Unlock()
	_ = c.do("connect")
	return f.shape(c), nil
}

// shapes are drivers with different optional interfaces.
var shapes = map[string]func(*oldConn) driver.Conn{
	"oldest":       func(c *oldConn) driver.Conn { return c },
	"old execer":   func(c *oldConn) driver.Conn { return oldExecer{c} },
	"old queryer":  func(c *oldConn) driver.Conn { return oldQueryer{c} },
	"with context": func(c *oldConn) driver.Conn { return newConn{c} },
	"resets":       func(c *oldConn) driver.Conn { return resettingConn{newConn{c}} },
	"validates":    func(c *oldConn) driver.Conn { return validConn{resettingConn{newConn{c}}} },
}

var errSyntax = errors.New("syntax error")

type oldConn struct {
	*fake
	id int
}

func (c *oldConn) do(what string, args ...any) error {
	c.note("%d: %s %#v", c.id, what, args)
	switch {
	case strings.Contains(what, "broken") && !strings.HasPrefix(what, "close"):
		return fmt.Errorf("wrapped: %w", driver.ErrBadConn)
	case strings.Contains(what, "wrong"):
		return errSyntax
	case strings.Contains(what, "skip") && strings.HasPrefix(what, "direct"):
		return driver.ErrSkip
	}
	return nil
}

func (c *oldConn) Close() error              { return c.do("close") }
func (c *oldConn) Begin() (driver.Tx, error) { return c, c.do("begin") }
func (c *oldConn) Commit() error             { return c.do("commit") }
func (c *oldConn) Rollback() error           { return c.do("rollback") }

func (c *oldConn) Prepare(query string) (driver.Stmt, error) {
	return convertingStmt{oldStmt{c, query}}, c.do("prepare " + query)
}

type oldExecer struct{ *oldConn }

func (c oldExecer) Exec(query string, args []driver.Value) (driver.Result, error) {
	return driver.RowsAffected(2), c.do("direct exec "+query, args)
}

type oldQueryer struct{ *oldConn }

func (c oldQueryer) Query(query string, args []driver.Value) (driver.Rows, error) {
	return &oldRows{conn: c.oldConn, query: query}, c.do("direct query "+query, args)
}

// point is an argument that database/sql cannot convert by itself.
type point struct{ X, Y int }

type newConn struct{ *oldConn }

func (c newConn) Ping(context.Context) error { return c.do("ping") }

func (c newConn) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(3), c.do("direct exec "+query, args)
}

func (c newConn) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return &newRows{oldRows{conn: c.oldConn, query: query}, 1}, c.do("direct query "+query, args)
}

func (c newConn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return newStmt{oldStmt{c.oldConn, query}}, c.do("prepare with context " + query)
}

func (c newConn) BeginTx(_ context.Context, opts driver.TxOptions) (driver.Tx, error) {
	return c, c.do("begin", opts)
}

func (c newConn) CheckNamedValue(v *driver.NamedValue) error {
	_ = c.do("check", v.Value)
	switch v.Value.(type) {
	case point:
		return nil
	case complex128:
		return driver.ErrRemoveArgument
	}
	return driver.ErrSkip
}

type resettingConn struct{ newConn }

func (c resettingConn) ResetSession(context.Context) (err error) {
	_ = c.do("reset")
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.failNext = c.failNext, nil
	return err
}

type validConn struct{ resettingConn }

func (c validConn) IsValid() bool { return c.do("validate") == nil }

type oldStmt struct {
	conn  *oldConn
	query string
}

func (s oldStmt) NumInput() int { return -1 }
func (s oldStmt) Close() error  { return s.conn.do("close " + s.query) }

func (s oldStmt) Exec(args []driver.Value) (driver.Result, error) {
	return driver.RowsAffected(1), s.conn.do("exec "+s.query, args)
}

func (s oldStmt) Query(args []driver.Value) (driver.Rows, error) {
	return &oldRows{conn: s.conn, query: s.query}, s.conn.do("query "+s.query, args)
}

type convertingStmt struct{ oldStmt }

func (s convertingStmt) ColumnConverter(int) driver.ValueConverter { return s }
func (convertingStmt) ConvertValue(v any) (driver.Value, error) {
	return fmt.Sprint("converted ", v), nil
}

type newStmt struct{ oldStmt }

func (s newStmt) ExecContext(_ context.Context, args []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(4), s.conn.do("exec with context "+s.query, args)
}

func (s newStmt) QueryContext(_ context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return &newRows{oldRows{conn: s.conn, query: s.query}, 1}, s.conn.do("query with context "+s.query, args)
}

type oldRows struct {
	conn  *oldConn
	query string
	read  int64
}

func (r *oldRows) Columns() []string { return []string{"n"} }
func (r *oldRows) Close() error      { return r.conn.do("close rows") }

func (r *oldRows) Next(dest []driver.Value) error {
	r.read++
	switch {
	case r.read == 2 && strings.Contains(r.query, "torn"):
		return io.ErrUnexpectedEOF
	case r.read > 2:
		return io.EOF
	}
	dest[0] = r.read
	return nil
}

type newRows struct {
	oldRows
	moreSets int
}

func (r *newRows) HasNextResultSet() bool                           { return r.moreSets > 0 }
func (*newRows) ColumnTypeScanType(int) reflect.Type                { return reflect.TypeFor[int64]() }
func (*newRows) ColumnTypeDatabaseTypeName(int) string              { return "NUMERIC" }
func (*newRows) ColumnTypeLength(int) (int64, bool)                 { return 8, true }
func (*newRows) ColumnTypeNullable(int) (nullable, ok bool)         { return true, true }
func (*newRows) ColumnTypePrecisionScale(int) (_, _ int64, ok bool) { return 10, 2, true }

func (r *newRows) NextResultSet() error {
	if r.moreSets--; r.moreSets < 0 {
		return io.EOF
	}
	r.read = 0
	return nil
}
