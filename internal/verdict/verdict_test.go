package verdict

import (
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

var (
	handler = &report.Frame{Func: "example.com/shop.listOrders", File: "/src/shop/orders.go", Line: 88}
	pool    = report.Stack{{Func: "net/http.HandlerFunc.ServeHTTP"}, handler, {Func: "database/sql.(*DB).conn"}, {Func: "runtime.selectgo"}}
	busy    = report.Stack{handler}
)

func wait(ms int, source report.Source) report.Interval {
	return report.Interval{End: time.Duration(ms) * time.Millisecond, Stack: pool, State: report.Blocked, Source: source}
}

func run(ms int) report.Interval {
	return report.Interval{End: time.Duration(ms) * time.Millisecond, Stack: busy, State: report.Running, Source: report.Sampled}
}

func TestWording(t *testing.T) {
	const forPool = " waiting for a database/sql connection at orders.go:88 (shop.listOrders)"
	exact := report.Exact
	merged := wait(10000, exact)
	merged.Merged = 99
	unseen := report.Interval{End: time.Second, Stack: stack.UnobservedStack, State: report.Unobserved}
	for want, intervals := range map[string][]report.Interval{
		"8.9 s of 10.2 s" + forPool:                                       {wait(8900, report.Tick), run(1300)},
		"10.0 s of 10.0 s" + forPool + ", in one wait":                    {wait(1, exact), run(1), wait(4000, exact), wait(6000, exact)},
		"10.0 s of 10.1 s" + forPool + ", in 100 waits of about 100 ms":   slices.Repeat([]report.Interval{wait(100, exact), run(1)}, 100),
		"10.0 s of 10.0 s" + forPool + ", in 100 waits of about 100 ms":   {merged},
		"1.0 s of 1.0 s" + forPool + ", in 2 waits, one of them 800 ms":   {wait(200, exact), run(1), wait(800, exact)},
		"1.0 s of 1.0 s" + forPool + ", with one wait of at least 500 ms": {wait(500, report.Tick), wait(500, exact)},
		"1.0 s of 1.2 s not observed; 200 ms" + forPool:                   {unseen, wait(200, report.Tick)},
		"1.0 s of 1.0 s not observed: no sample saw its handler":          {unseen},
	} {
		rep := &report.Report{}
		for _, iv := range intervals {
			iv.Start, iv.End = rep.Duration, rep.Duration+iv.End
			rep.Critical, rep.Duration = append(rep.Critical, iv), iv.End
		}
		if Judge(rep); rep.Verdict != want {
			t.Errorf("got  %s\nwant %s", rep.Verdict, want)
		}
	}
}
