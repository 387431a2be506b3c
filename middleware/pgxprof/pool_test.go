package pgxprof_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
)

// take runs a request that ends without giving its connection back.
func take(t *testing.T, rig *proftest.Rig, pool *pgxpool.Pool, name string) (c *pgxpool.Conn) {
	dbtest.Do(rig, name, func(ctx context.Context) {
		var err error
		c, err = pool.Acquire(ctx)
		dbtest.Must(t, err)
	})
	t.Cleanup(c.Release)
	return c
}

// wantHolders runs a request that gives up waiting for a connection.
func wantHolders(t *testing.T, rig *proftest.Rig, pool *pgxpool.Pool, want string) evidence.ResourceWait {
	t.Helper()
	wait := dbtest.Do(rig, "victim", func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		_ = pool.Ping(ctx)
	}).Wait("a connection")
	if got := dbtest.Holders(wait); got != want {
		t.Fatalf("the holders are %q, want %q", got, want)
	}
	return wait
}

func TestHoldersOfTwoPoolsFromOneConfig(t *testing.T) {
	t.Parallel()
	d, rig := newDatabase(t), calltest.Start(t).Rig
	config := d.config(2)
	pgxprof.Watch(config, pgxprof.WithName("orders"))
	one, two := d.open(config), d.open(config.Copy())
	first := take(t, rig, one, "first")
	take(t, rig, one, "second")
	take(t, rig, two, "other")
	job, err := two.Acquire(t.Context())
	dbtest.Must(t, err)
	defer job.Release()

	wait := wantHolders(t, rig, one, "1 first, 1 second")
	if h := wait.Holders[0]; wait.Resource != "orders" || wait.Units != 2 || h.Ended == 0 || !dbtest.Has(h.Taken, "_test.take") {
		t.Errorf("the wait is %+v", wait)
	}
	wantHolders(t, rig, two, "1 , 1 other")
	first.Release()
	take(t, rig, one, "third")
	wantHolders(t, rig, one, "1 second, 1 third")
}

func TestHijackedConnectionIsNoHolder(t *testing.T) {
	t.Parallel()
	rig, pool := calltest.Start(t).Rig, newDatabase(t).watched(2)
	listener := take(t, rig, pool, "listener").Hijack()
	defer listener.Close(context.Background())
	time.Sleep(2 * time.Millisecond) // past the gap between two checks
	take(t, rig, pool, "export")
	take(t, rig, pool, "export")
	wantHolders(t, rig, pool, "2 export")
}

func TestChurnIsNotTakenForHijacking(t *testing.T) {
	t.Parallel()
	rig, pool := calltest.Start(t).Rig, newDatabase(t).watched(3)
	take(t, rig, pool, "leak")
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for range 2000 {
				_ = pool.AcquireFunc(t.Context(), func(*pgxpool.Conn) error { runtime.Gosched(); return nil })
			}
		})
	}
	workers.Wait()
	for _, c := range pool.AcquireAllIdle(t.Context()) { // its releases follow no traced acquisition
		c.Release()
	}
	take(t, rig, pool, "export")
	take(t, rig, pool, "export")
	wantHolders(t, rig, pool, "1 leak, 2 export")
}
