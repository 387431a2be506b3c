// Package contention has things that one slow holder can make many requests wait for.
package contention

import (
	"context"
	"sync"

	"github.com/tailprof/tailprof/e2e/internal/fakedb"
	"github.com/tailprof/tailprof/execctx"
)

// Shared is something of which there is one.
type Shared struct {
	Name string
	// Use waits for it, and holds it while it calls work.
	Use func(ctx context.Context, work func()) error
}

// All returns a mutex, a database/sql pool behind sqlprof, and a semaphore that
// is an execctx.Resource.
func All() (all []Shared, stop func()) {
	db := fakedb.Open(1, true)
	return []Shared{
		{"mutex", new(guarded).use},
		{"pool", func(ctx context.Context, work func()) error {
			return fakedb.Hold(ctx, db, func(tx fakedb.Querier) error {
				work()
				return fakedb.Query(ctx, tx, "SELECT total FROM orders WHERE id = $1", 0)
			})
		}},
		{"semaphore", semaphore{make(chan struct{}, 1), execctx.NewResource("workers", 1)}.use},
	}, func() { _ = db.Close() }
}

type guarded struct{ mu sync.Mutex }

func (g *guarded) use(_ context.Context, work func()) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	work()
	return nil
}

type semaphore struct {
	units    chan struct{}
	resource *execctx.Resource
}

func (s semaphore) use(ctx context.Context, work func()) error {
	done := s.resource.Await(ctx)
	s.units <- struct{}{}
	done(nil)
	defer func() { <-s.units }()
	defer s.resource.Hold(ctx)()
	work()
	return nil
}
