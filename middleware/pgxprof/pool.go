package pgxprof

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/ledger"
)

// pools is the pools of one tracer. Reading it takes no lock.
type pools struct {
	mu   sync.Mutex // for writers
	list atomic.Pointer[[]*pool]
}

func (ps *pools) all() []*pool {
	if list := ps.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (ps *pools) find(of *pgxpool.Pool) *pool {
	for _, p := range ps.all() {
		if p.of.Value() == of {
			return p
		}
	}
	return nil
}

func (ps *pools) get(of *pgxpool.Pool, o options) *pool {
	if p := ps.find(of); p != nil {
		return p
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.find(of)
	if p == nil {
		p = newPool(of, o)
		list := slices.DeleteFunc(append([]*pool{p}, ps.all()...), func(p *pool) bool { return p.of.Value() == nil })
		ps.list.Store(&list)
	}
	return p
}

// pool is the record of one pgxpool.Pool.
type pool struct {
	of       weak.Pointer[pgxpool.Pool]
	name     string
	size     int64
	resource *ledger.Resource
	locks    *lockWatch // nil unless asked for
	conns    sync.Map   // the set of its *conn

	taken, released atomic.Int64
	checked         atomic.Int64 // when dropHijacked last asked the pool
}

func newPool(of *pgxpool.Pool, o options) *pool {
	config := of.Config()
	p := &pool{of: weak.Make(of), name: o.nameOf(config), size: int64(config.MaxConns)}
	p.resource = ledger.New(p.name, "a connection", int(p.size))
	if o.lockWatch {
		p.locks = newLockWatch(p, config)
	}
	return p
}

func (p *pool) take(pgxConn *pgx.Conn, user *ledger.User) {
	c := connOf(pgxConn)
	if c == nil {
		c = newConn(p, pgxConn)
	}
	c.hold(user)
}

func (p *pool) eachConn(yield func(*conn) bool) {
	p.conns.Range(func(c, _ any) bool { return yield(c.(*conn)) })
}

// dropHijacked keeps a connection that has left the pool from being named as a
// holder. Hijack fires no event, and shows only in that we count more holds than the
// pool does. Which one it was cannot be told, so all that are open go off the record.
// The caller has just got a connection, and not recorded that yet.
func (p *pool) dropHijacked(of *pgxpool.Pool) {
	const checkEvery = time.Millisecond // Stat takes the pool's lock
	// A hold begins after the pool's and ends before it. So the holds taken before a
	// moment, less those released after it, are at most what the pool has out.
	taken, most := p.taken.Load()+1, p.size
	if now, last := clock.Now(), p.checked.Load(); now-clock.Time(last) >= checkEvery && p.checked.CompareAndSwap(last, int64(now)) {
		most = int64(of.Stat().AcquiredConns())
	}
	if taken-p.released.Load() > most {
		for c := range p.eachConn {
			c.release()
		}
	}
}
