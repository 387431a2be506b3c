package redisprof_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// server is a Redis on which commands block until the test lets them go.
type server struct {
	*proftest.Rig
	t       *testing.T
	address string
	admin   *redis.Client
}

func newServer(t *testing.T) *server {
	s := &server{Rig: calltest.Start(t).Rig, t: t, address: dbtest.Redis(t)}
	s.admin = redis.NewClient(&redis.Options{Addr: s.address})
	t.Cleanup(func() { _ = s.admin.Close() })
	return s
}

func (s *server) client(size int) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.address, PoolSize: size, PoolTimeout: time.Minute, ReadTimeout: time.Minute})
}

func (s *server) awaitBlocked(n int) {
	s.t.Helper()
	dbtest.Eventually(s.t, fmt.Sprint(n, " commands block"), func() bool {
		return strings.Contains(s.admin.Info(s.t.Context(), "clients").Val(), fmt.Sprintf("blocked_clients:%d\r", n))
	})
}

func pop(ctx context.Context, c redis.Cmdable, list string) error {
	return c.BLPop(ctx, time.Minute, list).Err()
}

// block runs a request that blocks on the list of its name, and returns its context.
func (s *server) block(c redis.Cmdable, name string) context.Context {
	ctx, wait := dbtest.Go(s.Rig, name, func(ctx context.Context) { _ = pop(ctx, c, name) })
	s.t.Cleanup(func() { s.admin.LPush(context.Background(), name, 1); wait() })
	return ctx
}

func (s *server) awaitQueued(ctx context.Context) {
	dbtest.Eventually(s.t, "a command is queued", func() bool { return len(dbtest.RecordOf(ctx).Waits) > 0 })
}

// wantHolders runs a request that gives up waiting for a connection.
func (s *server) wantHolders(c redis.Cmdable, want string) dbtest.Record {
	s.t.Helper()
	record := dbtest.Do(s.Rig, "victim", func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		c.Get(ctx, "a")
	})
	if got := dbtest.Holders(record.Wait("a connection")); got != want || len(record.Waits) != 1 {
		s.t.Errorf("the holders are %q in %d waits, want %q", got, len(record.Waits), want)
	}
	return record
}

func TestFellowVictimsAreNoHolders(t *testing.T) {
	s := newServer(t)
	c, other := watched(t, s.client(2)), watched(t, s.client(1))
	s.block(c, "first")
	s.block(c, "second")
	s.block(other, "of another pool")
	s.awaitBlocked(3)
	s.awaitQueued(s.block(c, "queued"))
	wait := s.wantHolders(c, "1 first: BLPOP, 1 second: BLPOP").Waits[0]
	if wait.Units != 2 || wait.Resource != s.address || !dbtest.Has(wait.Holders[0].Taken, "_test.pop") {
		t.Errorf("the wait is %+v", wait)
	}

	s.admin.LPush(t.Context(), "first", 1)
	dbtest.Eventually(t, "the queued command is sent", func() bool {
		return strings.Contains(s.admin.Info(t.Context(), "commandstats").Val(), "cmdstat_blpop:calls=4")
	})
	s.wantHolders(c, "1 queued: BLPOP, 1 second: BLPOP")
}

func TestConnectionFromBeforeWatch(t *testing.T) {
	s := newServer(t)
	c := s.client(1)
	dbtest.Must(t, c.Ping(t.Context()).Err())
	s.block(watched(t, c), "first")
	s.awaitBlocked(1)
	s.wantHolders(c, "1 first: BLPOP")
}

func TestIdleTransactionGetsNobodyBlamed(t *testing.T) {
	for _, connectedEarly := range []bool{false, true} {
		s := newServer(t)
		c := s.client(1)
		if connectedEarly {
			dbtest.Must(t, c.Ping(t.Context()).Err())
		}
		dbtest.Must(t, watched(t, c).Watch(t.Context(), func(*redis.Tx) error {
			s.awaitQueued(s.block(c, "queued"))
			s.wantHolders(c, "")
			return nil
		}, "a"))
	}
}

func TestSlowCommandIsNoWaitForThePool(t *testing.T) {
	s := newServer(t)
	c := watched(t, s.client(1))
	ctx := s.block(c, "first")
	s.awaitBlocked(1)
	before := dbtest.RecordOf(ctx).Wait("a connection").Waits
	time.Sleep(time.Millisecond)
	if after := dbtest.RecordOf(ctx).Wait("a connection").Waits; !slices.Equal(before, after) {
		t.Errorf("the wait goes on: %v, then %v", before, after)
	}
}

// TestPipelinesHoldOnlyThisPool passes whether or not go-redis gives them one of their own.
func TestPipelinesHoldOnlyThisPool(t *testing.T) {
	s := newServer(t)
	c := watched(t, s.client(1))
	var waits []func() dbtest.Record
	for full := false; !full; {
		name := fmt.Sprint("pipeline ", len(waits))
		_, wait := dbtest.Go(s.Rig, name, func(ctx context.Context) {
			_, _ = c.Pipelined(ctx, func(p redis.Pipeliner) error { return pop(ctx, p, "list") })
		})
		waits = append(waits, wait)
		s.awaitBlocked(len(waits))
		if full = c.PoolStats().TotalConns > 0; full {
			s.wantHolders(c, "1 "+name+": pipeline BLPOP")
		}
	}
	for range waits {
		s.admin.LPush(t.Context(), "list", 1)
	}
	for _, wait := range waits {
		wait()
	}
}
