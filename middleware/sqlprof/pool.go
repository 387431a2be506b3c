package sqlprof

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"runtime"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/ledger"
	"github.com/tailprof/tailprof/internal/request/sqltext"
)

// pool is the connector of one sql.DB. Its Driver is the real one, by which
// libraries tell the database.
type pool struct {
	driver.Connector
	name     string
	dialect  sqltext.Dialect
	resource *ledger.Resource
	stats    poolStats
}

func newPool(base driver.Connector, name string, dialect sqltext.Dialect) *sql.DB {
	p := &pool{Connector: base, name: name, dialect: dialect}
	p.stats.db = sql.OpenDB(p)
	p.resource = ledger.NewPool(name, &p.stats)
	return p.stats.db
}

func (p *pool) statement(query string) calls.Spec {
	return calls.Spec{Kind: calls.SQL, Target: p.name, What: query, Dialect: p.dialect}
}

func (p *pool) Connect(ctx context.Context) (driver.Conn, error) {
	c := &conn{pool: p}
	// A connection counts against the limit while it connects. One that is opened in
	// the background is nobody's until its first use.
	if !calledBy("database/sql.(*DB).connectionOpener") {
		c.take(ctx)
	}
	var err error
	if c.base, err = p.Connector.Connect(ctx); err != nil {
		c.giveBack()
		return nil, err
	}
	return c.withInterfaces(), nil
}

// Close is called by sql.DB.Close.
func (p *pool) Close() error {
	p.resource.Close()
	if closer, ok := p.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// take notes that the connection has left the pool, unless that is known.
func (c *conn) take(ctx context.Context) {
	if !c.taken {
		c.taken, c.hold = true, c.pool.resource.Hold(request.UserOf(ctx))
		c.pool.stats.noteTaken()
	}
}

func (c *conn) giveBack() {
	if c.taken && c.pool.stats.noteGivenBack() {
		c.hold.ReleaseUnwanted()
	} else {
		c.hold.Release()
	}
	c.taken, c.hold, c.tx = false, ledger.Hold{}, nil
}

// calledBy reports whether a function is among the nearest callers.
func calledBy(function string) bool {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		if f, more := frames.Next(); f.Function == function || !more {
			return f.Function == function
		}
	}
}
