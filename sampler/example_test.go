package sampler_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tailprof/tailprof/sampler"
)

func ExampleStart() {
	guard, err := sampler.Start(sampler.Config{Frequency: 500, OnCPU: true, Blocklist: []string{"log/slog."}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Stop()

	spin(time.Second) // the program's work

	if err := guard.Report().Write(os.Stdout, "svg"); err != nil {
		log.Print(err)
	}
}

func ExampleDo() {
	r, err := sampler.Do(context.Background(), sampler.Config{}, func(context.Context, *sampler.Guard) {
		time.Sleep(300 * time.Millisecond)
	})
	if err != nil {
		log.Fatal(err)
	}
	heaviest := r.Samples[0]
	fmt.Println(heaviest.State, "in", heaviest.Stack[len(heaviest.Stack)-1].Func)
	// Output: blocked in time.Sleep
}
