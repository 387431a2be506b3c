package redisprof_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/middleware/redisprof"
)

func watched[C redis.UniversalClient](t *testing.T, c C, opts ...redisprof.Option) C {
	redisprof.Watch(c, opts...)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestCommands(t *testing.T) {
	address := dbtest.Redis(t)
	c := watched(t, redis.NewClient(&redis.Options{Addr: address, DB: 2}), redisprof.WithName("cache"))
	redisprof.Watch(c)
	record := dbtest.Do(calltest.Start(t).Rig, "job", func(ctx context.Context) {
		c.Set(ctx, "a", "text", 0)
		c.Get(ctx, "a")
		c.Get(ctx, "missing")
		c.Do(ctx, "Get", "a")
		c.Incr(ctx, "a")
		c.Eval(ctx, "return 1", []string{"a"})
		c.Do(ctx, "GET a")
		c.Do(ctx, "a")
		for n := range 3 {
			_, _ = c.Pipelined(ctx, func(p redis.Pipeliner) error {
				for range 1 + n {
					p.Get(ctx, "missing")
					p.Incr(ctx, []string{"n", "n", "a"}[n])
				}
				return nil
			})
		}
		dbtest.Must(t, c.Watch(ctx, func(tx *redis.Tx) error {
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Del(ctx, "a").Err() })
			return err
		}, "a"))
	})
	// Whether an UNWATCH follows depends on go-redis's version.
	record.Calls = slices.DeleteFunc(record.Calls, func(c evidence.Call) bool { return c.What == "UNWATCH" })
	calltest.Expect(t, record.Calls, "1 redis cache SET", "3 redis cache GET", "1 redis cache INCR (1 failed)", "1 redis cache EVAL", "2 redis cache (unknown command) (2 failed)",
		"3 redis cache pipeline GET INCR (1 failed)", "1 redis cache WATCH", "1 redis cache pipeline MULTI DEL EXEC")
}

func TestEachOfTheServersCommandsIsKnown(t *testing.T) {
	address := dbtest.Redis(t)
	c := watched(t, redis.NewClient(&redis.Options{Addr: address}))
	names, err := c.Do(t.Context(), "command", "list").StringSlice()
	dbtest.Must(t, err)
	c.AddHook(answering{})
	rig := calltest.Start(t)
	for _, name := range names {
		if !strings.ContainsAny(name, "|:") {
			calltest.Expect(t, rig.Calls(func(ctx context.Context) { c.Do(ctx, name) }), "1 redis "+address+" "+strings.ToUpper(name)+" (1 failed)")
		}
	}
}

// answering is a hook that sends nothing.
type answering struct{}

var errAnswered = errors.New("answered by a hook")

func (answering) DialHook(next redis.DialHook) redis.DialHook { return next }
func (answering) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (answering) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(context.Context, redis.Cmder) error { return errAnswered }
}

func startCluster(t *testing.T) string {
	address := dbtest.Redis(t, "--cluster-enabled", "yes", "--cluster-port", dbtest.FreePort(t), "--cluster-announce-ip", "127.0.0.1")
	admin := redis.NewClient(&redis.Options{Addr: address})
	defer admin.Close()
	dbtest.Must(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	dbtest.Eventually(t, "the cluster is up", func() bool { return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	return address
}

func TestShardedClients(t *testing.T) {
	t.Parallel()
	cluster, one, two := startCluster(t), dbtest.Redis(t), dbtest.Redis(t)
	used := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster}})
	dbtest.Must(t, used.Set(t.Context(), "a", 1, 0).Err())
	for name, c := range map[string]struct {
		client redis.UniversalClient
		nodes  []string
	}{
		"cluster":        {redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster}}), []string{cluster}},
		"cluster in use": {used, []string{cluster}},
		"ring":           {redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"one": one, "two": two}}), []string{one, two}},
	} {
		t.Run(name, func(t *testing.T) {
			client := watched(t, c.client, redisprof.WithName("cache"))
			record := dbtest.Do(calltest.Start(t).Rig, "job", func(ctx context.Context) {
				pipe := client.Pipeline()
				for key := range 20 {
					dbtest.Must(t, client.Set(ctx, strconv.Itoa(key), 1, 0).Err())
					pipe.Get(ctx, strconv.Itoa(key))
				}
				_, err := pipe.Exec(ctx)
				dbtest.Must(t, err)
			})
			counts := map[string]int{}
			for _, call := range record.Calls {
				counts[call.What] += call.Count
				counts[call.Target+" "+call.What] += call.Count
			}
			for _, node := range c.nodes {
				if counts["SET"] != 20 || counts["cache "+node+" SET"] == 0 || counts["cache "+node+" pipeline GET"] != 1 {
					t.Errorf("the calls are %v", counts)
				}
			}
		})
	}
}

func TestAnotherTypeOfClient(t *testing.T) {
	type wrapper struct{ redis.UniversalClient }
	c := watched(t, wrapper{redis.NewClient(&redis.Options{Addr: dbtest.Redis(t)})})
	c.Ping(t.Context())
	calltest.Expect(t, calltest.Start(t).Calls(func(ctx context.Context) { c.Get(ctx, "a") }), "1 redis redis GET")
}

// TestNothingChanges compares a watched client with a bare one.
func TestNothingChanges(t *testing.T) {
	address := dbtest.Redis(t)
	admin := redis.NewClient(&redis.Options{Addr: address})
	defer admin.Close()
	transcript := func(c *redis.Client) (lines []string) {
		defer c.Close()
		note := func(values ...any) { lines = append(lines, fmt.Sprintf("%#v", values)) }
		dbtest.Do(calltest.Start(t).Rig, "job", func(ctx context.Context) {
			note(c.Set(ctx, "a", "text", 0).Result())
			note(c.Get(ctx, "missing").Result())
			note(c.Incr(ctx, "a").Result())

			// Without retries, only go-redis's check of the socket gets past a dead connection.
			id := c.ClientID(ctx).Val()
			dbtest.Must(t, admin.ClientKillByFilter(ctx, "ID", fmt.Sprint(id)).Err())
			note(c.Get(ctx, "a").Result())

			channel := c.Subscribe(ctx, "news")
			defer channel.Close()
			note(channel.Receive(ctx))
			note(c.Publish(ctx, "news", "hello").Err())
			message, err := channel.ReceiveMessage(ctx)
			dbtest.Must(t, err)
			note(message.Payload)

			ended, cancel := context.WithCancel(ctx)
			cancel()
			note(errors.Is(c.Get(ended, "a").Err(), context.Canceled), c.PoolStats().Misses)
		})
		return lines
	}
	connect := func() *redis.Client { return redis.NewClient(&redis.Options{Addr: address, MaxRetries: -1}) }
	address0x := regexp.MustCompile(`0x[0-9a-f]{6,}`)
	bare := address0x.ReplaceAllString(strings.Join(transcript(connect()), "\n"), "")
	if got := address0x.ReplaceAllString(strings.Join(transcript(watched(t, connect())), "\n"), ""); got != bare {
		t.Errorf("watched:\n%s\nbare:\n%s", got, bare)
	}
}
