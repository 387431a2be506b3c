package sqlprof

import (
	"context"
	"database/sql/driver"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/ledger"
)

// conn is a driver's connection. database/sql holds a lock for it around each call
// to it and to its statements, transaction and rows.
//
// It has most optional interfaces whether or not the driver does, and then does what
// database/sql would. ResetSession and IsValid tell when it is taken and given back.
type conn struct {
	pool  *pool
	base  driver.Conn
	taken bool
	hold  ledger.Hold
	tx    *tx // nil outside one
}

// withInterfaces adds ExecContext and QueryContext only if the driver has a way to.
// database/sql converts the arguments for them before it could be told to skip.
func (c *conn) withInterfaces() driver.Conn {
	execs := is[driver.ExecerContext](c.base) || is[legacyExecer](c.base)
	queries := is[driver.QueryerContext](c.base) || is[legacyQueryer](c.base)
	switch {
	case execs && queries:
		return &fullConn{c, execer{c}, queryer{c}}
	case execs:
		return &execConn{c, execer{c}}
	case queries:
		return &queryConn{c, queryer{c}}
	}
	return c
}

type (
	execer  struct{ c *conn }
	queryer struct{ c *conn }

	execConn struct {
		*conn
		execer
	}
	queryConn struct {
		*conn
		queryer
	}
	fullConn struct {
		*conn
		execer
		queryer
	}
)

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func (c *conn) unwrap() driver.Conn { return c.base }

// log returns where a statement with ctx is recorded, or nil.
func (c *conn) log(ctx context.Context) *calls.Log {
	c.take(ctx)
	if r := request.From(ctx); !r.Ended() {
		return &r.User().Calls
	}
	if c.tx != nil {
		return c.tx.log
	}
	return nil
}

func (c *conn) begin(log *calls.Log, query string) calls.Call {
	if log == nil {
		return calls.Call{}
	}
	return log.Begin(c.pool.statement(query))
}

// finish ends a call, unless database/sql will make it another way.
func finish(call calls.Call, err error) {
	if err == driver.ErrSkip { //nolint:errorlint // as database/sql compares it
		call.Discard()
	} else {
		call.End(err)
	}
}

func (e execer) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	call := e.c.begin(e.c.log(ctx), query)
	if base, ok := e.c.base.(driver.ExecerContext); ok {
		result, err = base.ExecContext(ctx, query, args)
	} else {
		result, err = withValues(ctx, args, func(values []driver.Value) (driver.Result, error) {
			return e.c.base.(legacyExecer).Exec(query, values)
		})
	}
	finish(call, err)
	return result, err
}

func (q queryer) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (rows driver.Rows, err error) {
	call := q.c.begin(q.c.log(ctx), query)
	if base, ok := q.c.base.(driver.QueryerContext); ok {
		rows, err = base.QueryContext(ctx, query, args)
	} else {
		rows, err = withValues(ctx, args, func(values []driver.Value) (driver.Rows, error) {
			return q.c.base.(legacyQueryer).Query(query, values)
		})
	}
	return watchRows(call, rows, err)
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// PrepareContext is a call only while it runs, or if it fails. Otherwise its time
// goes to the execution that follows at once, since for many drivers the two are one query.
func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	log, start := c.log(ctx), clock.Now()
	call := c.begin(log, query)
	base, err := prepare(ctx, c.base, query)
	if err != nil {
		call.End(err)
		return nil, err
	}
	call.Discard()
	s := &stmt{conn: c, base: base, query: query, preparedFor: log}
	s.preparing.From, s.preparing.To = start, clock.Now()
	if c.tx != nil {
		c.tx.prepared = append(c.tx.prepared, s)
	}
	if converter, ok := base.(legacyConverter); ok {
		return &convertingStmt{s, converter}, nil
	}
	return s, nil
}

func (c *conn) Ping(ctx context.Context) error {
	c.take(ctx)
	if base, ok := c.base.(driver.Pinger); ok {
		return base.Ping(ctx)
	}
	return nil
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if base, ok := c.base.(driver.NamedValueChecker); ok {
		return base.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c *conn) ResetSession(ctx context.Context) error {
	c.take(ctx)
	if base, ok := c.base.(driver.SessionResetter); ok {
		return base.ResetSession(ctx)
	}
	return nil
}

func (c *conn) IsValid() bool {
	c.giveBack()
	base, ok := c.base.(driver.Validator)
	return !ok || base.IsValid()
}

// Close is the only word of a connection that is given back with ErrBadConn.
func (c *conn) Close() error {
	defer c.giveBack()
	return c.base.Close()
}
