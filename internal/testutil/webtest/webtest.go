// Package webtest is made-up data for tests of the routes and the pages, whose
// figures are round so that a test can assert them.
package webtest

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

// What [Shop] holds.
const (
	CheckoutID   = "00000000000000c1" // the 10 s request
	BackendID    = "00000000000000b1" // a faster one of the same trace, in another service
	EmptyID      = "00000000000000e1" // has no samples, and was interrupted
	HostileID    = "00000000000000f1" // has Hostile for every name
	TraceID      = "4bf92f3577b34da6a3ce929d0e0e4736"
	Checkout     = "POST /checkout"
	IncidentSize = 100
	Saved        = IncidentSize + 12 + 4

	Hostile = "</script><img src=x onerror=\"alert('x')\">;\n\x1b[2J&amp;"
)

// Start is when the 10 s request began.
var Start = time.Date(2026, 3, 14, 3, 7, 0, 0, time.UTC)

// Config returns a config with an empty store, and that store.
func Config() (web.Config, store.Store) {
	set := new(stats.Set)
	s := memory.New(1<<30, set)
	return web.Config{
		Store: s, Stats: set, Status: set.Snapshot, Service: "shop", Logger: slog.New(slog.DiscardHandler),
		Live: func() []report.Summary { return nil },
	}, s
}

// Shop returns a config that has something of everything.
func Shop(t testing.TB) web.Config {
	t.Helper()
	c, s := Config()
	for _, r := range reports() {
		if err := reporttest.Check(r); err != nil {
			t.Fatal(r.ID, err)
		}
		if err := s.SaveReport(r); err != nil {
			t.Fatal(err)
		}
	}
	for _, p := range periods() {
		if err := s.SavePeriod(p); err != nil {
			t.Fatal(err)
		}
	}
	c.Live = func() []report.Summary {
		hung := summary("00000000000000a1", "GET /export", 20*time.Minute, 42*time.Second, "waiting for a subprocess at export.go:31")
		young := summary("00000000000000a2", "GET /health", 21*time.Minute, time.Millisecond, "")
		hung.State, hung.Status = report.InProgress, ""
		young.State, young.Status, young.Verdict = report.InProgress, "", ""
		return []report.Summary{hung, young}
	}
	c.Stats.SetSource("ticks", true, "a sample every 10 ms while a request nears its threshold")
	c.Stats.SetSource("timeline", false, "another flight recorder is running")
	c.Stats.Counter("dropped_captures", "Slow requests that the queue had no room for.").Add(3)
	c.Stats.Gauge("disk_bytes", "Size of the saved profiles.", func() float64 { return 5 << 20 })
	c.Documents = []*document.Document{{Title: "bench.folded", Profile: &report.Profile{Unit: report.Count, Samples: []report.Sample{
		{Stack: report.Stack{{Func: "app.run"}, {Func: "parser.parse"}}, Value: 30},
		{Stack: report.Stack{{Func: "app.run"}, {Func: "printer.print"}}, Value: 10},
	}}}}
	return c
}

func summary(id, name string, after, took time.Duration, cause string) report.Summary {
	return report.Summary{
		ID: id, Name: name, Group: name, Status: "200", Start: Start.Add(after), Duration: took, State: report.Done,
		Verdict: fmt.Sprintf("%[1]s of %[1]s %s", document.Duration(took), cause), Cause: cause,
		Service: "shop", Instance: "shop-7d9f-1", Build: "v1.5.0",
	}
}

// Simple returns a request that spent all its time in one stack.
func Simple(id, name string, after, took time.Duration, cause string, stack report.Stack) *report.Report {
	all := []report.Interval{{End: took, Stack: stack, State: report.Blocked, Source: report.Tick}}
	return &report.Report{
		Summary: summary(id, name, after, took, cause), Threshold: 500 * time.Millisecond,
		Lanes: []report.Lane{{Name: "handler", Role: report.Handler, Intervals: all}}, Critical: all,
	}
}

func reports() []*report.Report {
	backend := Simple(BackendID, "/stock.Stock/Reserve", 7*time.Second, 2900*time.Millisecond, "waiting for a mutex at stock.go:17", locking)
	backend.TraceID, backend.Service, backend.Instance, backend.Status = TraceID, "stock", "stock-55c1-1", "OK"
	backend.Culprit, backend.CulpritProbable, backend.HeldUp = "stock.recount", true, 12

	empty := Simple(EmptyID, "GET /blink", -time.Minute, 600*time.Millisecond, "not observed", report.Stack{{Func: report.UnobservedFrame}})
	empty.Critical[0].State, empty.Critical[0].Source = report.Unobserved, report.NoSource
	empty.State, empty.Status = report.Interrupted, ""

	nasty := report.Stack{{Func: Hostile, File: Hostile, Line: 1}}
	hostile := Simple(HostileID, Hostile, -2*time.Minute, time.Second, Hostile, nasty)
	hostile.Status, hostile.Route, hostile.Path, hostile.Host, hostile.Cancelled = Hostile, Hostile, Hostile, Hostile, Hostile
	hostile.Lanes[0].Name, hostile.Critical[0].Reason, hostile.Notes = Hostile, Hostile, []string{Hostile}
	hostile.Tags, hostile.Phases = map[string]string{Hostile: Hostile}, []report.Phase{{Name: Hostile, End: time.Second}}
	hostile.Logs = []report.LogRecord{{Level: Hostile, Message: Hostile, Attrs: Hostile}}
	hostile.Blames = []report.Blame{{Wait: nasty, Doing: nasty, Released: nasty, RequestID: CheckoutID, RequestName: Hostile}}
	hostile.Blames[0].Resource, hostile.Blames[0].Activity, hostile.Blames[0].Taken, hostile.Culprit = Hostile, Hostile, nasty, Hostile
	hostile.Calls = []report.Call{{
		Kind: Hostile, Target: Hostile, What: Hostile, Count: 1, Profile: "javascript:alert(1)//" + Hostile, Spans: []report.CallSpan{{End: time.Second}},
	}}

	all := []*report.Report{checkout(), backend, empty, hostile}
	for i := range IncidentSize {
		at := time.Duration(i) * 40 * time.Millisecond
		name := []string{"GET /stock/{id}", "GET /cart"}[i%2]
		all = append(all, Simple(fmt.Sprintf("%016x", 0x1000+i), name, 5*time.Minute+at, 5*time.Second-at, "waiting for a mutex at stock.go:17", locking))
	}
	for i := range 12 {
		r := Simple(fmt.Sprintf("%016x", 0x2000+i), Checkout, time.Duration(i)*80*time.Second+30*time.Second,
			time.Duration(600+i*370%1100)*time.Millisecond, "waiting for a database/sql connection at orders.go:88", pooling)
		if i < 4 {
			r.Build = "v1.4.2"
		}
		all = append(all, r)
	}
	return all
}

// periods holds, for Checkout: in v1.4.2, 1,000 normal requests of 50 ms and 4 slow ones of
// 1 s; in v1.5.0, 1,000 such normal ones and 6 slow ones of 3 s, 2 s of it in the pool.
func periods() []*period.Period {
	sample := func(stack report.Stack, state report.State, d time.Duration) report.Sample {
		return report.Sample{Stack: stack, State: state, Value: int64(d)}
	}
	normal := []report.Sample{sample(pricing, report.Running, 40*time.Second), sample(pooling, report.Blocked, 10*time.Second)}
	of := func(build string, after time.Duration, groups ...period.Group) *period.Period {
		from := Start.Add(after)
		return &period.Period{From: from, To: from.Add(5 * time.Minute), Service: "shop", Instance: "shop-7d9f-1", Build: build, Groups: groups}
	}
	// Saved requests that no period of their instance covers would be added to the groups.
	cover := func(service, instance string) *period.Period {
		return &period.Period{From: Start.Add(-time.Hour), To: Start.Add(time.Hour), Service: service, Instance: instance}
	}
	return []*period.Period{
		cover("shop", "shop-7d9f-1"), cover("stock", "stock-55c1-1"),
		of("v1.4.2", 0, period.Group{
			Key: Checkout, NormalRequests: 1000, SlowRequests: 4, NormalTicks: 60, Normal: normal,
			Slow: []report.Sample{sample(pricing, report.Running, 4*time.Second)},
		}),
		of("v1.5.0", 5*time.Minute,
			period.Group{Key: Hostile, SlowRequests: 1, Slow: []report.Sample{sample(report.Stack{{Func: Hostile}}, report.Blocked, time.Second)}},
			period.Group{Key: "GET /health", NormalRequests: 500, Normal: []report.Sample{
				sample(report.Stack{{Func: report.UnobservedFrame}}, report.Unobserved, time.Second),
			}},
			period.Group{Key: "GET /stock/{id}", SlowRequests: 50, Slow: []report.Sample{sample(locking, report.Blocked, 152*time.Second)}},
			period.Group{
				Key: Checkout, NormalRequests: 1000, SlowRequests: 6, NormalTicks: 40, Normal: slices.Clone(normal),
				Slow: []report.Sample{sample(pricing, report.Running, 6*time.Second), sample(pooling, report.Blocked, 12*time.Second)},
			}),
	}
}
