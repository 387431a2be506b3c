//go:build clobber

package main

import (
	"context"
	"time"
)

func scramble()

func provoke(context.Context) {
	scramble()
	time.Sleep(5 * time.Millisecond)
}
