package webtest

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/report"
)

func own(name, file string, line int) report.Stack {
	return report.Stack{{Func: "example.com/shop." + name, File: "example.com/shop/" + file, Line: line}}
}

func std(file string, names ...string) (stack report.Stack) {
	for i, name := range names {
		stack = append(stack, &report.Frame{Func: name, File: file, Line: 100 + i})
	}
	return stack
}

var (
	serving = std("net/http/server.go", "net/http.(*conn).serve", "net/http.serverHandler.ServeHTTP",
		"net/http.(*ServeMux).ServeHTTP", "net/http.HandlerFunc.ServeHTTP")
	pricing = slices.Concat(serving, own("checkout", "checkout.go", 40), own("price", "price.go", 12))
	pooling = slices.Concat(serving, own("checkout", "checkout.go", 44), own("saveOrder", "orders.go", 88),
		std("database/sql/sql.go", "database/sql.(*DB).ExecContext", "database/sql.(*DB).retry", "database/sql.(*DB).exec", "database/sql.(*DB).conn"))
	joining = slices.Concat(serving, own("checkout", "checkout.go", 52), std("sync/waitgroup.go", "sync.(*WaitGroup).Wait"))
	calling = slices.Concat(own("reserve", "reserve.go", 23),
		std("net/http/client.go", "net/http.(*Client).Do", "net/http.send", "net/http.(*Transport).roundTrip"))
	mailing = slices.Concat(own("sendMail", "mail.go", 9), std("time/sleep.go", "time.Sleep"))
	locking = slices.Concat(serving, own("stockOf", "stock.go", 17), std("sync/mutex.go", "sync.(*Mutex).Lock"))
)

// checkout takes 10 s: 1 s computing, 6 s waiting for a connection, and 3 s
// waiting for two children, of which one takes 3 s and the other 1 s.
func checkout() *report.Report {
	const s = time.Second
	blocked := func(start, end time.Duration, stack report.Stack, reason string) report.Interval {
		return report.Interval{Start: start, End: end, Stack: stack, State: report.Blocked, Source: report.Exact, Reason: reason}
	}
	compute := report.Interval{End: s, Stack: pricing, State: report.Running, Source: report.Tick}
	pool := blocked(s, 7*s, pooling, "select")
	r := &report.Report{
		Summary: summary(CheckoutID, Checkout, 0, 10*s, "waiting for a database/sql connection at orders.go:88"),
		SpanID:  "00f067aa0ba902b7", Method: "POST", Route: "/checkout", Path: "/checkout", Host: "shop-7d9f",
		Threshold: s / 2, ThresholdSource: "0.5 × the SLA of 1 s", Deadline: 10 * s, Cancelled: "context deadline exceeded",
		Ticks: 100, TickGap: 10 * time.Millisecond,
		Lanes: []report.Lane{
			{Name: "handler", Role: report.Handler, ID: 71, Intervals: []report.Interval{compute, pool, blocked(7*s, 10*s, joining, "sync")}},
			{Name: "shop.reserve", Role: report.Child, ID: 72, Intervals: []report.Interval{blocked(7*s, 10*s, calling, "select")}},
			{Name: "shop.sendMail", Role: report.Child, ID: 73, Intervals: []report.Interval{blocked(7*s, 8*s, mailing, "sleep")}},
		},
		Critical: []report.Interval{compute, pool, blocked(7*s, 10*s, slices.Concat(joining, calling), "select")},
		Blames: []report.Blame{{
			Wait: pooling, Waited: 6 * s, Goroutine: 12, Held: 5 * s, DoingFor: 4 * s,
			Doing:    slices.Concat(own("nightlyReport", "report.go", 61), std("time/sleep.go", "time.Sleep")),
			Released: own("nightlyReport", "report.go", 66), RequestID: BackendID, RequestName: "nightly report",
			Resource: "the orders pool", Units: 8, Taken: own("nightlyReport", "report.go", 58), For: 42 * s, Activity: "sleeping",
		}},
		Calls: []report.Call{
			{Kind: "grpc", Target: "stock:443", What: "/stock.Stock/Reserve", Count: 1, Total: 3 * s, Longest: 3 * s, Spans: []report.CallSpan{{Start: 7 * s, End: 10 * s}}},
			{
				Kind: "sql", Target: "orders", What: "SELECT price FROM items WHERE id = ?", Count: 3, Errors: 1, Total: s / 2, Longest: s / 4,
				Spans: []report.CallSpan{{End: s / 4}, {Start: s / 2, End: s * 5 / 8}},
			},
		},
		Process: report.Process{GCCycles: 3, GCPause: 2 * time.Millisecond, Goroutines: 412, OtherSlow: 7, Estimated: true},
		Phases:  []report.Phase{{Name: "save order", Start: s, End: 7 * s}, {Name: "INSERT orders", Start: s, End: 7 * s, SpanID: "00f067aa0ba902b8"}},
		Tags:    map[string]string{"tenant": "acme"},
		Logs: []report.LogRecord{
			{At: s, Level: "DEBUG", Message: "priced the cart", Attrs: "items=3"},
			{At: 7 * s, Level: "WARN", Message: "the pool is exhausted", Attrs: "open=10"},
		},
		Notes: []string{"The recorder began 1 s into the request."},
	}
	r.Culprit, r.CulpritID = "nightly report in shop.nightlyReport", BackendID
	r.TraceID, r.Status = TraceID, "504"
	r.Verdict = "6 s of 10 s waiting for a database/sql connection at orders.go:88"
	return r
}
