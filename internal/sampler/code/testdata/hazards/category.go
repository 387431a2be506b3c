//go:build category

package main

import (
	"context"
	"os"
	"runtime/trace"
)

func init() { uses = append(uses, logArgument) }

func logArgument() {
	category := "none"
	if len(os.Args) > 1 {
		category = os.Args[1]
	}
	trace.Log(context.Background(), category, "message")
}
