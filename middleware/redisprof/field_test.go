package redisprof_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/report"
)

func cacheFor(t *testing.T, s *server, size int) *redis.Client {
	return watched(t, redis.NewClient(&redis.Options{Addr: s.address, PoolSize: size, PoolTimeout: 300 * time.Millisecond}))
}

func readItem(c *redis.Client) func(context.Context) error {
	return func(ctx context.Context) error { return c.Get(ctx, "secret:key").Err() }
}

func TestLongCommandsFillThePool(t *testing.T) {
	const size = 4
	redisServer, s := newServer(t), dbtest.NewService(t)
	c := cacheFor(t, redisServer, size)
	s.Route("/poll", func(ctx context.Context) error { return c.BLPop(ctx, 3*time.Second, "secret:list").Err() })
	s.Route("/item", readItem(c))
	for range size {
		s.Send("/poll")
	}
	redisServer.awaitBlocked(size)
	dbtest.Load(func(i int) {
		if i%20 == 19 {
			s.Send("/poll")
		} else {
			s.Send("/item")
		}
	})
	s.Judge("/item", func(r *report.Report) error {
		return errors.Join(dbtest.Blames(r, "GET /poll", "TestLongCommands"), dbtest.Says(r, "a connection", "BLPOP"))
	})
}

// go-redis does not tell who keeps a connection between commands, so no name is the right result.
func TestConnectionsKeptBetweenCommands(t *testing.T) {
	const size = 4
	for name, keep := range map[string]func(ctx context.Context, c *redis.Client, kept func()) error{
		"leaked": func(ctx context.Context, c *redis.Client, kept func()) error {
			defer kept()
			return c.Conn().Ping(ctx).Err()
		},
		"in a transaction": func(ctx context.Context, c *redis.Client, kept func()) error {
			return c.Watch(ctx, func(*redis.Tx) error {
				for kept(); ctx.Err() == nil; time.Sleep(time.Millisecond) {
					if c.PoolStats().TotalConns == size {
						c.Get(ctx, "second")
					}
				}
				return nil
			}, "a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			redisServer, s := newServer(t), dbtest.NewService(t)
			c := cacheFor(t, redisServer, size)
			s.Route("/item", readItem(c))
			var kept sync.WaitGroup
			for range size {
				kept.Add(1)
				_, wait := dbtest.Go(s.Rig, "keeper", func(ctx context.Context) {
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					defer context.AfterFunc(t.Context(), cancel)()
					_ = keep(ctx, c, kept.Done)
				})
				t.Cleanup(func() { wait() })
			}
			kept.Wait()
			time.Sleep(10 * time.Millisecond) // for the last command's hold to be over
			dbtest.Load(func(int) { s.Send("/item") })
			s.Judge("/item", func(r *report.Report) error {
				if r.Culprit != "" && !strings.HasPrefix(r.Culprit, "keeper") {
					return errors.New("a fellow victim is blamed")
				}
				return dbtest.Says(r, "connection")
			})
		})
	}
}

func TestManyLikeCommands(t *testing.T) {
	s := dbtest.NewService(t)
	c := watched(t, redis.NewClient(&redis.Options{Addr: dbtest.Redis(t, "--hz", "500"), PoolSize: 32}))
	s.Route("/item", readItem(c))
	s.Route("/order", func(ctx context.Context) error {
		for i := range 100 {
			c.Do(ctx, "blpop", fmt.Sprint("secret:", i), "0.002") // a round trip of 2 ms or more
		}
		return nil
	})
	dbtest.Load(func(i int) { s.Send([]string{"/order", "/item"}[min(i%10, 1)]) })
	s.Judge("/order", func(r *report.Report) error { return dbtest.Says(r, "100 like", "BLPOP", "field_test.go") })
}

func TestNoKeyOrValueIsSaved(t *testing.T) {
	s := dbtest.NewService(t)
	c := watched(t, redis.NewClient(&redis.Options{Addr: dbtest.Redis(t, "--requirepass", dbtest.Password), Password: dbtest.Password}))
	s.Profile(func(ctx context.Context) {
		dbtest.Must(t, c.Set(ctx, "secret", "secret", 0).Err())
		c.Eval(ctx, "return redis.error_reply('secret')", []string{"secret"}, "secret")
		redis.NewScript("return 'secret'").Run(ctx, c, []string{"secret"})
		c.Do(ctx, "secret", "secret")
		c.Do(ctx, "GET secret")
		c.Do(ctx, "cluster", "secret")
		_, _ = c.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Do(ctx, "secret").Err() })
		time.Sleep(250 * time.Millisecond)
	})
	dbtest.WantNoSecret(t, s.Rig, "EVALSHA")
}
