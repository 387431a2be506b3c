package execctx_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/tailprof/tailprof/execctx"
)

func ExampleAttach() {
	type task struct {
		ctx  context.Context
		done chan<- string
	}
	tasks := make(chan task)
	defer close(tasks)
	go func() {
		for t := range tasks {
			detach := execctx.Attach(t.ctx)
			t.done <- "resized"
			detach()
		}
	}()

	done := make(chan string)
	tasks <- task{context.Background(), done} // in a handler, r.Context()
	fmt.Println(<-done)
	// Output: resized
}

func ExampleChild() {
	ctx, end := execctx.Child(context.Background(), "ask the warehouse", 10*time.Millisecond)
	defer end()
	<-ctx.Done()
	fmt.Println(ctx.Err())
	// Output: context deadline exceeded
}

func ExampleLogHandler() {
	logger := slog.New(execctx.LogHandler(slog.NewJSONHandler(os.Stderr, nil), 100))
	// Not printed, but saved if the context's request turns out slow.
	logger.DebugContext(context.Background(), "cache miss", "key", "order/7")
}
