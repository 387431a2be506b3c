//go:build region

package main

import (
	"context"
	"runtime/trace"
	"strings"
	"time"
)

var name = strings.Repeat("x", 70<<10)

//go:noinline
func provoke(ctx context.Context) {
	defer trace.StartRegion(ctx, name).End()
	time.Sleep(5 * time.Millisecond)
}
