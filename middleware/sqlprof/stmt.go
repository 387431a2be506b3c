package sqlprof

import (
	"context"
	"database/sql/driver"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

// atOnce is how soon after its preparation an execution is one query with it.
const atOnce = time.Millisecond

type stmt struct {
	conn   *conn
	base   driver.Stmt
	query  string
	closed bool

	preparing   evidence.Range
	preparedFor *calls.Log // nil after the first execution
}

type convertingStmt struct {
	*stmt
	converter legacyConverter
}

func (s *convertingStmt) ColumnConverter(i int) driver.ValueConverter {
	return s.converter.ColumnConverter(i)
}

func (s *stmt) begin(ctx context.Context) calls.Call {
	log, preparedFor := s.conn.log(ctx), s.preparedFor
	s.preparedFor = nil
	if log == nil {
		return calls.Call{}
	}
	start := clock.Now()
	if log == preparedFor && start-s.preparing.To < atOnce+s.preparing.Duration() {
		start = s.preparing.From
	}
	return log.BeginAt(s.conn.pool.statement(s.query), start)
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (result driver.Result, err error) {
	call := s.begin(ctx)
	if base, ok := s.base.(driver.StmtExecContext); ok {
		result, err = base.ExecContext(ctx, args)
	} else {
		result, err = withValues(ctx, args, s.Exec)
	}
	call.End(err)
	return result, err
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (rows driver.Rows, err error) {
	call := s.begin(ctx)
	if base, ok := s.base.(driver.StmtQueryContext); ok {
		rows, err = base.QueryContext(ctx, args)
	} else {
		rows, err = withValues(ctx, args, s.Query)
	}
	return watchRows(call, rows, err)
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.base.Exec(args) //nolint:staticcheck // driver.Stmt requires it
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.base.Query(args) //nolint:staticcheck // driver.Stmt requires it
}

func (s *stmt) NumInput() int { return s.base.NumInput() }

// CheckNamedValue asks the connection in the statement's stead, as database/sql would.
func (s *stmt) CheckNamedValue(value *driver.NamedValue) error {
	if base, ok := s.base.(driver.NamedValueChecker); ok {
		return base.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}

// Close may come twice, from tx.Rollback and from database/sql.
func (s *stmt) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	if t := s.conn.tx; t != nil {
		t.prepared = slices.DeleteFunc(t.prepared, func(open *stmt) bool { return open == s })
	}
	return s.base.Close()
}
