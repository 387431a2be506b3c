package pgxprof

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/ledger"
)

// conn is the record of one pooled connection.
type conn struct {
	pool    *pool
	backend backend
	running atomic.Pointer[statement] // a request's, if any

	mu   sync.Mutex
	held ledger.Hold
	out  bool // taken, and not yet released
}

// backend names a connection's process in PostgreSQL.
type backend struct {
	server string // the address that the connection reached
	pid    uint32
}

// backends has the *conn of each backend, over all watched pools: a blocker may be in any.
var backends sync.Map

const connKey = "tailprof"

// connOf returns nil for a connection that no watched pool has given out.
func connOf(c *pgx.Conn) *conn {
	record, _ := c.PgConn().CustomData()[connKey].(*conn)
	return record
}

func newConn(p *pool, pgxConn *pgx.Conn) *conn {
	c := &conn{pool: p, backend: backendOf(pgxConn)}
	pgxConn.PgConn().CustomData()[connKey] = c
	p.conns.Store(c, nil)
	backends.Store(c.backend, c)
	runtime.AddCleanup(pgxConn, (*conn).forget, c)
	return c
}

func backendOf(c *pgx.Conn) backend {
	b := backend{pid: c.PgConn().PID()}
	if addr := c.PgConn().Conn().RemoteAddr(); addr != nil {
		b.server = addr.String()
	}
	return b
}

func (c *conn) forget() {
	c.release()
	c.pool.conns.Delete(c)
	backends.CompareAndDelete(c.backend, c)
}

func (c *conn) hold(user *ledger.User) {
	held := c.pool.resource.Hold(user)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releaseLocked()
	c.held, c.out = held, true
	c.pool.taken.Add(1)
}

// release may come without a hold, as after AcquireAllIdle.
func (c *conn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releaseLocked()
}

func (c *conn) releaseLocked() {
	if c.out {
		c.held.Release()
		c.held, c.out = ledger.Hold{}, false
		c.pool.released.Add(1)
	}
}

// holder describes whoever has the connection now.
func (c *conn) holder() (evidence.Holder, bool) {
	c.mu.Lock()
	held := c.held
	c.mu.Unlock()
	return held.Holder()
}

func (c *conn) run(s *statement) {
	locks := c.pool.locks
	if locks == nil {
		c.running.Store(s)
		return
	}
	s.start = clock.Now()
	c.running.Store(s)
	locks.arm()
}

var errUnfinished = errors.New("the statement did not finish")

// endStatement ends a statement whose end pgx has not told, as when CopyFrom fails early.
func (c *conn) endStatement() {
	if s := c.running.Load(); s != nil {
		s.end(errUnfinished)
	}
}
