// Package redisprof records the commands of a go-redis v9 client as calls of the
// request in their context, and who holds the client's connections.
//
// Of a command it keeps the name alone: no key, value or script.
package redisprof

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/redis/go-redis/v9"
)

// Option changes what [Watch] does.
type Option func(*options)

type options struct{ name string }

// WithName names the server in reports. By default that is its address, and in a
// cluster or ring each node's. Those keep their address after the name.
func WithName(name string) Option { return func(o *options) { o.name = name } }

// Watch adds a hook to a client: single, failover, cluster or ring. Call it right
// after making the client. On a connection that is open by then, a command is known
// as a holder only if it did not have to wait.
//
// Of any other type of client, Watch records the calls but no holders.
func Watch(client redis.UniversalClient, opts ...Option) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	switch c := client.(type) {
	case *redis.Client:
		watchNode(c, cmp.Or(o.name, c.Options().Addr))
	case sharded:
		watch := func(node *redis.Client) { watchNode(node, strings.TrimSpace(o.name+" "+node.Options().Addr)) }
		c.OnNewNode(watch)
		// With a context that has ended, a cluster asks no server, and visits the nodes that it knows.
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = c.ForEachShard(ended, func(_ context.Context, node *redis.Client) error { watch(node); return nil })
	default:
		client.AddHook(&hook{target: cmp.Or(o.name, "redis")})
	}
}

// sharded is a cluster or a ring, each of whose nodes has a pool of its own.
type sharded interface {
	OnNewNode(func(*redis.Client))
	ForEachShard(context.Context, func(context.Context, *redis.Client) error) error
}

// watched is the set of clients that have our hook. A second would count each call twice.
var watched sync.Map

func watchNode(c *redis.Client, name string) {
	key := weak.Make(c)
	if _, twice := watched.LoadOrStore(key, nil); twice {
		return
	}
	runtime.AddCleanup(c, watched.Delete, any(key))
	c.AddHook(&hook{target: name, pool: newPool(c, name)})
}
