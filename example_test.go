package tailprof_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/sink"
)

func Example() {
	prof, err := tailprof.New(tailprof.Config{SLA: time.Second, GroupBy: grouping.ByMethod})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()

	mux := http.NewServeMux()
	go func() { log.Print(http.ListenAndServe("localhost:6060", prof.Handler())) }()
	log.Print(http.ListenAndServe(":8080", middleware.HTTP(prof)(mux)))
}

func ExampleProfiler_Do() {
	dir, _ := os.MkdirTemp("", "profiles")
	defer os.RemoveAll(dir)
	show := sink.Func(func(_ context.Context, c sink.Capture) error {
		fmt.Println(c.Report.Name, "took over", c.Report.Threshold, "and ended", c.Report.Status)
		return nil
	})
	prof, err := tailprof.New(tailprof.Config{
		SLA: 40 * time.Millisecond, Dir: dir, Sinks: []sink.Sink{show}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()

	_ = prof.Do(context.Background(), "send invoices", func(context.Context) error {
		time.Sleep(30 * time.Millisecond)
		return nil
	})
	// Output: send invoices took over 20ms and ended ok
}

func ExampleProfiler_Begin() {
	var prof *tailprof.Profiler // from New; nil is one that is switched off
	serve := func(ctx context.Context, procedure string, handle func(context.Context) string) {
		ctx, end := prof.Begin(ctx, tailprof.Request{Route: procedure})
		status := "panic"
		defer func() { end(status) }()
		status = handle(ctx)
	}
	serve(context.Background(), "Orders.Get", func(context.Context) string { return "ok" })
}

func ExampleProfiler_Status() {
	dir, _ := os.MkdirTemp("", "profiles")
	defer os.RemoveAll(dir)
	prof, err := tailprof.New(tailprof.Config{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()

	status := prof.Status()
	fmt.Println(status.Health, status.Figures["slow_requests"], status.Sources["native"].On)
	// Output: ok 0 false
}
