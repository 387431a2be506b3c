package execctx_test

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/tailprof/tailprof/execctx"
)

func ExampleCall() {
	publish := func(ctx context.Context, message string) (err error) {
		end := execctx.Call(ctx, "kafka", "broker:9092", "produce orders")
		defer func() { end(err) }()
		_, err = fmt.Println(message)
		return err
	}
	_ = publish(context.Background(), "order 7") // in a handler, r.Context()
	// Output: order 7
}

func ExampleResource() {
	slots, onRecord := semaphore.NewWeighted(4), execctx.NewResource("a PDF renderer", 4)

	render := func(ctx context.Context) error {
		done := onRecord.Await(ctx)
		err := slots.Acquire(ctx, 1)
		if done(err); err != nil {
			return err
		}
		defer slots.Release(1)
		defer onRecord.Hold(ctx)()
		fmt.Println("rendered")
		return nil
	}
	_ = render(context.Background()) // in a handler, r.Context()
	// Output: rendered
}
