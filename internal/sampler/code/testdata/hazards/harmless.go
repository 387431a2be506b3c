package main

import (
	"context"
	"crypto/sha256"
	"os"
	"runtime/trace"

	"golang.org/x/sys/cpu"
)

func framed()
func savesByHand()
func callsHelper()

func init() {
	uses = append(uses, framed, savesByHand, callsHelper, constantNames, func() {
		sum := sha256.Sum256([]byte(os.Args[0]))
		println(sum[0], cpu.X86.HasAVX2)
	})
}

func constantNames() {
	ctx, task := trace.NewTask(context.Background(), "task")
	defer task.End()
	defer trace.StartRegion(ctx, "region").End()
	trace.StartRegion(ctx, "short region").End()
	trace.WithRegion(ctx, "inner region", func() { trace.Log(ctx, "category", os.Args[0]) })
	trace.Logf(ctx, "", "%s", os.Args[0])
}
