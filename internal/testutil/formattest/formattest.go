// Package formattest holds the documents that tests of formats share.
package formattest

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/report"
)

// Hostile is a name with everything in it that some format gives a meaning.
const Hostile = "</script><img src=x onerror=alert(1)>\"'&]]>;a\nb\r\x1b[31m\x00\u202e\\ 12"

const ms = time.Millisecond

var start = time.Date(2026, 1, 31, 15, 4, 5, 123456789, time.UTC)

// Report returns a request of 10.2 s that uses every field of the first release.
// A stored file of it is kept as a fixture, so its values must not change.
func Report() *report.Report {
	frame := func(name, file string, line int) *report.Frame {
		return &report.Frame{Func: name, File: file, Line: line}
	}
	under := func(stack report.Stack, frames ...*report.Frame) report.Stack { return slices.Concat(stack, frames) }
	var (
		server = report.Stack{
			frame("net/http.(*conn).serve", "net/http/server.go", 2109),
			frame("net/http.HandlerFunc.ServeHTTP", "net/http/server.go", 2322),
		}
		orders = func(line int) report.Stack {
			return under(server, frame("example.com/shop.(*Server).orders", "/src/shop/orders.go", line))
		}
		pool = under(orders(88),
			&report.Frame{Func: "database/sql.(*DB).Query", File: "database/sql/sql.go", Line: 1781, Inlined: true},
			frame("database/sql.(*DB).conn", "database/sql/sql.go", 1369))
		join   = under(orders(95), frame("sync.(*WaitGroup).Wait", "sync/waitgroup.go", 206))
		price  = report.Stack{frame("example.com/shop.price", "/src/shop/price.go", 12), frame("time.Sleep", "runtime/time.go", 363)}
		native = under(orders(99), frame("runtime.cgocall", "runtime/cgocall.go", 167),
			&report.Frame{Func: "deflate", Module: "/usr/lib/libz.so.1", BuildID: "ab12", Offset: 0x5123},
			&report.Frame{Module: "/usr/lib/libz.so.1", BuildID: "ab12", Offset: 0x7456})
		export = report.Stack{frame("example.com/shop.export", "/src/shop/export.go", 31), frame("time.Sleep", "runtime/time.go", 363)}
	)
	handler := []report.Interval{
		{End: 100 * ms, Stack: report.Stack{{Func: report.UnobservedFrame}}, State: report.Unobserved, Source: report.NoSource},
		{Start: 100 * ms, End: 9000 * ms, Stack: pool, State: report.Blocked, Source: report.Exact, Reason: "select", Phase: "load", Merged: 2},
		{Start: 9000 * ms, End: 9900 * ms, Stack: join, State: report.Blocked, Source: report.Tick},
		{Start: 9900 * ms, End: 10200 * ms, Stack: native, State: report.Running, Source: report.Sampled},
	}
	critical := slices.Clone(handler)
	critical[2].Stack, critical[2].Source = under(join, price...), report.Inferred
	return &report.Report{
		Summary: report.Summary{
			ID: "00f067aa0ba902b7", TraceID: "4bf92f3577b34da6a3ce929d0e0e4736", Name: "GET /orders/{id}", Group: "/orders/{id}",
			Status: "200", Start: start, Duration: 10200 * ms, State: report.Done,
			Verdict: "8.9 s of 10.2 s waiting for a database/sql connection at orders.go:88",
			Cause:   "waiting for a database/sql connection at orders.go:88", ClientSlow: true,
			Service: "shop", Instance: "shop-1", Build: "3f2a9c1",
		},
		SpanID: "b7ad6b7169203331", Method: "GET", Route: "/orders/{id}", Path: "/orders/7", Host: "pod-1",
		Threshold: 500 * ms, ThresholdSource: "half of the SLA", Deadline: 10 * time.Second, Cancelled: "context deadline exceeded",
		Ticks: 90, TickGap: 10 * ms,
		Lanes: []report.Lane{
			{Name: "handler", Role: report.Handler, ID: 41, Intervals: handler},
			{Name: "example.com/shop.price", Role: report.Child, Intervals: []report.Interval{
				{Start: 9000 * ms, End: 9900 * ms, Stack: price, State: report.Blocked, Source: report.Tick, Alike: 2},
			}},
		},
		Critical: critical,
		Blames: []report.Blame{{
			Wait: pool, Waited: 8900 * ms, Goroutine: 17, Held: 8800 * ms, Doing: export, DoingFor: 8700 * ms,
			Released:  report.Stack{frame("example.com/shop.export", "/src/shop/export.go", 33)},
			RequestID: "1111222233334444", RequestName: "POST /export",
		}},
		Process: report.Process{
			GCCycles: 3, GCPause: 2 * ms, GCAssist: 40 * ms, SchedDelay: ms, Throttled: 70 * ms, Stalled: 5 * ms,
			Goroutines: 1200, OtherSlow: 49, Estimated: true,
		},
		Phases: []report.Phase{
			{Name: "load", Start: 100 * ms, End: 9000 * ms, SpanID: "aaaabbbbccccdddd"},
			{Name: "audit", Start: 8000 * ms, End: 9500 * ms},
		},
		Tags:  map[string]string{"tenant": "acme"},
		Logs:  []report.LogRecord{{At: 9001 * ms, Level: "WARN", Message: "slow query", Attrs: "rows=3"}},
		Notes: []string{"The timeline began 100 ms into the request."},
	}
}

// ReportWithCulprit returns [Report] with what the second release added. It too
// is kept as a fixture.
func ReportWithCulprit() *report.Report {
	r := Report()
	r.WaitsFor, r.Culprit, r.CulpritProbable, r.CulpritID, r.HeldUp = "the pool orders", "POST /export in shop.export", true, "1111222233334444", 2
	b := &r.Blames[0]
	b.Resource, b.Units, b.Taken, b.For, b.Ended, b.Activity, b.Probable = "orders", 4, b.Doing[:1], 20*time.Second, time.Second, "sleeping", true
	r.Calls = []report.Call{{
		Kind: "sql", Target: "orders", What: "SELECT total FROM carts WHERE id = ?", Count: 2, Errors: 1, Total: 700 * ms, Longest: 500 * ms,
		Spans: []report.CallSpan{{Start: 9000 * ms, End: 9500 * ms, Goroutine: 42}, {Start: 9100 * ms, End: 9300 * ms, Goroutine: 43}},
	}, {
		Kind: "http", Target: "payments:443", What: "POST", Count: 1, Total: 600 * ms, Longest: 600 * ms,
		Spans: []report.CallSpan{{Start: 9200 * ms, End: 9800 * ms}}, Profile: "https://payments/profiles/requests/5555666677778888",
	}}
	return r
}

// HostileReport returns [Report] with [Hostile] wherever a request or a profile
// can put text.
func HostileReport() *report.Report {
	r := Report()
	for _, field := range []*string{
		&r.Name, &r.Group, &r.Status, &r.Verdict, &r.Cause, &r.Service, &r.Instance, &r.Build, &r.Method, &r.Route, &r.Path,
		&r.Host, &r.ThresholdSource, &r.Cancelled, &r.Lanes[1].Name, &r.Blames[0].RequestName, &r.Phases[0].Name,
		&r.Logs[0].Level, &r.Logs[0].Message, &r.Logs[0].Attrs, &r.Notes[0],
		&r.Critical[1].Reason, &r.Critical[1].Phase, &r.Critical[1].Stack[4].Func, &r.Critical[1].Stack[4].File,
	} {
		*field = Hostile
	}
	r.Tags = map[string]string{Hostile: Hostile}
	return r
}

// Period returns a period of two groups. Like [Report], it must not change.
func Period() *period.Period {
	samples := Report().Profile(report.HandlerView).Samples
	return &period.Period{
		From: start, To: start.Add(5 * time.Minute), Service: "shop", Instance: "shop-1", Build: "3f2a9c1",
		Groups: []period.Group{
			{Key: "", NormalRequests: 7},
			{Key: "/orders/{id}", NormalRequests: 900, SlowRequests: 1, NormalTicks: 31, Normal: samples[1:], Slow: samples[:1]},
		},
	}
}

// PeriodWithDurations returns [Period] with a histogram, and must not change either.
func PeriodWithDurations() *period.Period {
	p := Period()
	p.Groups[1].Durations.Add(period.Bucket(10*ms), 900)
	p.Groups[1].Durations.Add(period.Bucket(10*time.Second), 1)
	return p
}

// Stack returns a stack of functions, outermost first.
func Stack(names ...string) report.Stack {
	stack := make(report.Stack, len(names))
	for i, name := range names {
		stack[i] = &report.Frame{Func: name}
	}
	return stack
}

// Documents returns a document of each kind that a writer may be given, by name.
func Documents() map[string]*document.Document {
	counts := func(samples ...report.Sample) *report.Profile {
		return &report.Profile{Unit: report.Count, Samples: samples}
	}
	var deep []string
	for i := range 2000 {
		deep = append(deep, fmt.Sprint("f", i))
	}
	r := Report()
	return map[string]*document.Document{
		"critical":   document.OfReport(r, report.CriticalView),
		"handler":    document.OfReport(r, report.HandlerView),
		"all":        document.OfReport(r, report.AllView),
		"hostile":    document.OfReport(HostileReport(), report.CriticalView),
		"no lanes":   document.OfReport(&report.Report{}, report.HandlerView),
		"empty":      {Profile: &report.Profile{Unit: report.Nanoseconds}},
		"deep":       {Profile: counts(report.Sample{Stack: Stack(deep...), Value: 1})},
		"comparison": {Title: "slow against normal", Profile: r.Profile(report.CriticalView), Base: r.Profile(report.HandlerView)},
		"groups": {Title: "#" + Hostile, ByGroup: true, Notes: []string{Hostile, "#tailprof {}"}, Profile: counts(
			report.Sample{Stack: Stack("main", "a"), Group: "GET", Value: 3},
			report.Sample{Stack: Stack("", "bad \xff UTF-8", "# x"), Group: Hostile, Value: 2},
			report.Sample{Value: 1},
		)},
	}
}
