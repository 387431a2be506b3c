package redisprof

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/ledger"
)

// pool tells the commands that hold a connection from those that wait for one.
//
// A hook encloses both, and go-redis says nothing in between. But a command is
// written by the goroutine that issued it, so it waits until that goroutine writes
// to one of the pool's connections, and holds from then on.
type pool struct {
	resource *ledger.Resource
	stats    func() *redis.PoolStats
	size     int64

	// early reports that connections may have been dialled before the hook was there.
	// Writes to those are not seen, so a command also holds if it finds room.
	early    bool
	inFlight atomic.Int64 // counted only if early

	// Newer clients give pipelines a second pool, at which nobody waits: when it is
	// full they use this one.
	pipelineRoom atomic.Int64

	shards [32]shard // by goroutine
}

type shard struct {
	sync.Mutex
	commands map[uint64]command // by goroutine
}

// command is a command or a pipeline in flight.
type command struct {
	user  *ledger.User
	wait  ledger.Wait
	hold  ledger.Hold
	state state
}

type state uint8

const (
	waiting state = iota + 1
	holding
	elsewhere // in the pipelines' pool
)

func newPool(c *redis.Client, name string) *pool {
	options, stats := c.Options(), c.PoolStats()
	p := &pool{
		resource: ledger.New(name, "a connection", options.PoolSize),
		stats:    c.PoolStats,
		size:     int64(options.PoolSize),
		early:    stats.TotalConns > 0 || options.MinIdleConns > 0,
	}
	p.pipelineRoom.Store(pipelinePoolSize(options, stats))
	for i := range p.shards {
		p.shards[i].commands = map[uint64]command{}
	}
	return p
}

// pipelinePoolSize reads fields that older versions of go-redis lack.
func pipelinePoolSize(options *redis.Options, stats *redis.PoolStats) int64 {
	const defaultSize = 10
	exists := reflect.ValueOf(stats).Elem().FieldByName("PipelineStats")
	size := reflect.ValueOf(options).Elem().FieldByName("PipelinePoolSize")
	if !exists.IsValid() || exists.IsZero() || !size.CanInt() {
		return 0
	}
	return cmp.Or(size.Int(), defaultSize)
}

func (p *pool) shardOf(goroutine uint64) *shard { return &p.shards[goroutine%uint64(len(p.shards))] }

// use is a goroutine's command from enter to leave. The zero value is none.
type use struct {
	pool      *pool
	goroutine uint64
}

// enter begins the calling goroutine's command. A nested one is part of another,
// as is a new connection's handshake, and needs no leave. p may be nil.
func (p *pool) enter(ctx context.Context, pipeline bool) (_ use, nested bool) {
	if p == nil {
		return use{}, false
	}
	c, goroutine := command{user: request.UserOf(ctx)}, label.GoroutineID()
	s := p.shardOf(goroutine)
	s.Lock()
	defer s.Unlock()
	if _, nested = s.commands[goroutine]; nested {
		return use{}, true
	}
	switch {
	case pipeline && p.takePipelineRoom():
		c.state = elsewhere
	case p.early && p.findsRoom(p.inFlight.Add(1)):
		c.state, c.hold = holding, p.resource.Hold(c.user)
	default:
		c.state, c.wait = waiting, p.resource.Await(c.user)
	}
	s.commands[goroutine] = c
	return use{p, goroutine}, false
}

// findsRoom reports whether the nth command in flight gets a connection at once. A Tx
// may keep one without a command, so once enough are in flight to make up a culprit
// this asks the pool, which takes its lock.
func (p *pool) findsRoom(n int64) bool {
	return n <= p.size/4 || n <= p.size && p.stats().IdleConns > 0
}

func (p *pool) takePipelineRoom() bool {
	for room := p.pipelineRoom.Load(); room > 0; room = p.pipelineRoom.Load() {
		if p.pipelineRoom.CompareAndSwap(room, room-1) {
			return true
		}
	}
	return false
}

// change moves the calling goroutine's command, if it has one in the state from,
// between waiting and holding.
func (p *pool) change(from state) {
	goroutine := label.GoroutineID()
	s := p.shardOf(goroutine)
	s.Lock()
	defer s.Unlock()
	c := s.commands[goroutine]
	switch {
	case c.state != from:
		return
	case from == waiting:
		c.wait.Done()
		c.state, c.hold = holding, p.resource.Hold(c.user)
	default:
		c.hold.Release()
		c.state, c.wait = waiting, p.resource.Await(c.user)
	}
	s.commands[goroutine] = c
}

func (u use) leave(err error) {
	p := u.pool
	if p == nil {
		return
	}
	s := p.shardOf(u.goroutine)
	s.Lock()
	c := s.commands[u.goroutine]
	delete(s.commands, u.goroutine)
	s.Unlock()

	switch {
	case c.state == elsewhere:
		p.pipelineRoom.Add(1)
		return
	case c.state == holding:
		c.hold.Release()
	case gaveUp(err):
		c.wait.Done()
	default:
		// It was served in a way that we do not see, so for how long it waited is unknown.
		c.wait.Discard()
	}
	if p.early {
		p.inFlight.Add(-1)
	}
}

// gaveUp reports the errors that end a wait for the pool.
func gaveUp(err error) bool {
	// Older versions do not export ErrPoolTimeout.
	return err != nil && (strings.HasSuffix(err.Error(), "redis: connection pool timeout") ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled))
}
