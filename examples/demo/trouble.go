package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
)

// trouble sends the shop at base the requests that bring a fault about, until ctx is done.
type trouble func(ctx context.Context, base string)

var troubles = map[string]trouble{"incident": sustainIncident, "leak": leakConnections, "deadlock": deadlock}

// routeTrouble adds the routes that start a trouble. None outlasts ctx.
func routeTrouble(ctx context.Context, r chi.Router, base string) {
	for name, play := range troubles {
		var playing atomic.Bool
		r.Get("/start/"+name, func(w http.ResponseWriter, r *http.Request) {
			seconds, err := 30, error(nil)
			if text := r.URL.Query().Get("seconds"); text != "" {
				seconds, err = strconv.Atoi(text)
			}
			switch {
			case err != nil || seconds < 1 || seconds > 600:
				http.Error(w, "seconds is a number from 1 to 600", http.StatusBadRequest)
			case playing.Swap(true):
				http.Error(w, "the "+name+" is going on already", http.StatusConflict)
			default:
				go func() {
					defer playing.Store(false)
					ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
					defer cancel()
					play(ctx, base)
				}()
				fmt.Fprintf(w, "the %s lasts %d s: see %s/profiles\n", name, seconds, base)
			}
		})
	}
}

// sustainIncident has exports hold the whole pool that carts need, beside healthy traffic.
func sustainIncident(ctx context.Context, base string) {
	var users sync.WaitGroup
	for range poolSize {
		users.Go(func() { repeat(ctx, base+"/export", 0) })
	}
	users.Go(func() { repeat(ctx, base+"/products/7", 20*time.Millisecond) })
	for range 12 {
		users.Go(func() { repeat(ctx, base+"/cart", slow/4) })
	}
	users.Wait()
}

// leakConnections leaks the whole pool, for as long as the demo runs.
func leakConnections(ctx context.Context, base string) {
	for range poolSize {
		_ = fetch(ctx, base+"/report", newTraceparent()) // it fails once the pool is empty
	}
	repeat(ctx, base+"/sales", slow/4)
}

func deadlock(ctx context.Context, base string) {
	var users sync.WaitGroup
	for range poolSize {
		users.Go(func() { _ = fetch(ctx, base+"/transfer", newTraceparent()) })
	}
	users.Wait()
}

// repeat calls url again and again, with a pause before each time. Failures are the point.
func repeat(ctx context.Context, url string, pause time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			_ = fetch(ctx, url, newTraceparent())
		}
	}
}
