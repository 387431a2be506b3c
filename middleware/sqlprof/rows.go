package sqlprof

import (
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/tailprof/tailprof/internal/request/calls"
)

// rows ends a call when it is closed. Where the driver lacks one of its methods, it
// gives what database/sql would assume.
type rows struct {
	driver.Rows
	call calls.Call
	err  error
}

// watchRows takes the results of a query, and ends its call with them.
func watchRows(call calls.Call, base driver.Rows, err error) (driver.Rows, error) {
	if err != nil || base == nil || !call.Recording() {
		finish(call, err)
		return base, err
	}
	return withScanner(rows{Rows: base, call: call}), nil
}

func (r *rows) note(err error) error {
	if err != nil && err != io.EOF { //nolint:errorlint // as database/sql compares it
		r.err = err
	}
	return err
}

func (r *rows) Next(dest []driver.Value) error { return r.note(r.Rows.Next(dest)) }

func (r *rows) Close() error {
	err := r.note(r.Rows.Close())
	r.call.End(r.err)
	return err
}

func (r *rows) HasNextResultSet() bool {
	base, ok := r.Rows.(driver.RowsNextResultSet)
	return ok && base.HasNextResultSet()
}

func (r *rows) NextResultSet() error {
	if base, ok := r.Rows.(driver.RowsNextResultSet); ok {
		return r.note(base.NextResultSet())
	}
	return io.EOF
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	if base, ok := r.Rows.(driver.RowsColumnTypeScanType); ok {
		return base.ColumnTypeScanType(i)
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if base, ok := r.Rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return base.ColumnTypeDatabaseTypeName(i)
	}
	return ""
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if base, ok := r.Rows.(driver.RowsColumnTypeLength); ok {
		return base.ColumnTypeLength(i)
	}
	return 0, false
}

func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	if base, ok := r.Rows.(driver.RowsColumnTypeNullable); ok {
		return base.ColumnTypeNullable(i)
	}
	return false, false
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	if base, ok := r.Rows.(driver.RowsColumnTypePrecisionScale); ok {
		return base.ColumnTypePrecisionScale(i)
	}
	return 0, 0, false
}
