package redisprof_test

import (
	"github.com/redis/go-redis/v9"

	"github.com/tailprof/tailprof/middleware/redisprof"
)

func ExampleWatch() {
	cache := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer cache.Close()
	redisprof.Watch(cache, redisprof.WithName("cache"))
}
