//go:build sqlite && cgo

package main

/*
#cgo LDFLAGS: -lsqlite3
#include <sqlite3.h>
#include <stdlib.h>
*/
import "C"

import (
	"errors"
	"time"
	"unsafe"
)

// conn is a plain cgo binding, which knows nothing of tailprof.
type conn struct{ db *C.sqlite3 }

func open(path string, busyTimeout time.Duration) (*conn, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	var db *C.sqlite3
	status := C.sqlite3_open(name, &db)
	c := &conn{db}
	if status != C.SQLITE_OK {
		defer c.close()
		return nil, c.err()
	}
	C.sqlite3_busy_timeout(db, C.int(busyTimeout.Milliseconds()))
	return c, nil
}

func (c *conn) close() { C.sqlite3_close(c.db) }

func (c *conn) err() error { return errors.New(C.GoString(C.sqlite3_errmsg(c.db))) }

// query runs a statement, and returns the first value of its first row, or 0.
func (c *conn) query(sql string) (int64, error) {
	text := C.CString(sql)
	defer C.free(unsafe.Pointer(text))
	var statement *C.sqlite3_stmt
	if C.sqlite3_prepare_v2(c.db, text, -1, &statement, nil) != C.SQLITE_OK {
		return 0, c.err()
	}
	defer C.sqlite3_finalize(statement)
	switch C.sqlite3_step(statement) {
	case C.SQLITE_ROW:
		return int64(C.sqlite3_column_int64(statement, 0)), nil
	case C.SQLITE_DONE:
		return 0, nil
	}
	return 0, c.err()
}
