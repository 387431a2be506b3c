package web_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

// BenchmarkList asks over loopback, with 10,000 requests and a day of periods on
// disk. The newest do not fold into one row, which is the page's worst case, and
// the older half are 50 incidents.
func BenchmarkList(b *testing.B) {
	config, _ := webtest.Config()
	store, err := disk.Open(disk.Config{
		Dir: b.TempDir(), MaxBytes: 1 << 30, MaxAge: time.Hour, Instance: "benchmark", Stats: config.Stats, Logger: config.Logger,
	})
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	stack := report.Stack{{Func: "main.handle", File: "main.go", Line: 1}}
	var groups []period.Group
	for i := range 20 {
		groups = append(groups, period.Group{Key: fmt.Sprintf("GET /route/%02d", i), SlowRequests: 1, Slow: []report.Sample{{Stack: stack, Value: 1e9}}})
	}
	for i := range 10_000 {
		r := webtest.Simple(fmt.Sprintf("%016x", i+1), groups[i%20].Key, time.Duration(i)*8*time.Second, time.Second, fmt.Sprint("waiting at main.go:", i%20), stack)
		if i < 5000 {
			r.Cause, r.Culprit = fmt.Sprint("waiting at main.go:", 100+i/100), fmt.Sprint("main.job", i/100)
		}
		if err := store.SaveReport(r); err != nil {
			b.Fatal(err)
		}
	}
	for i := range 24 * 12 {
		from := webtest.Start.Add(time.Duration(i) * 5 * time.Minute)
		if err := store.SavePeriod(&period.Period{From: from, To: from.Add(5 * time.Minute), Instance: "benchmark", Groups: groups}); err != nil {
			b.Fatal(err)
		}
	}
	config.Store = store
	c := serve(b, web.New(config), "/profiles")
	for _, query := range []string{"format=json", "format=json&limit=1000", "format=text", "format=html"} {
		b.Run(query, func(b *testing.B) {
			c := client{b, c.base}
			for b.Loop() {
				c.get("/?"+query).want(http.StatusOK, "GET /route/19")
			}
		})
	}
}
