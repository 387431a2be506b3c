package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

var slowRoutes = []string{"/sleep", "/invoice", "/stock", "/orders", "/items", "/shipping", "/search", "/checkout"}

// visit calls every slow route once, all at the same time.
func visit(ctx context.Context, base string) {
	var calls sync.WaitGroup
	for _, route := range slowRoutes {
		calls.Go(func() { get(ctx, base+route) })
	}
	calls.Wait()
}

// browse sends some seconds of ordinary traffic, in which few requests are slow.
func browse(ctx context.Context, base string) {
	for _, route := range slowRoutes {
		for i := range 20 {
			get(ctx, fmt.Sprintf("%s/products/%d", base, i))
			get(ctx, base+"/sleep?ms=10")
		}
		get(ctx, base+route)
	}
}

// get calls url as the first hop of a new trace.
func get(ctx context.Context, url string) {
	call, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := fetch(call, url, newTraceparent()); err != nil && ctx.Err() == nil {
		slog.Warn("demo: a request failed", "error", err)
	}
}

func fetch(ctx context.Context, url, traceparent string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Traceparent", traceparent)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
