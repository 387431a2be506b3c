// Package storetest holds what the tests of stores share.
package storetest

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
)

// Epoch is when request 0 and period 0 begin.
var Epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// Instance is the instance of the reports that this package makes.
const Instance = "host-1-test"

// ID returns the id of request n.
func ID(n int) string { return store.FormatID(uint64(n)) }

// TraceID returns the trace id of request n.
func TraceID(n int) string { return fmt.Sprintf("ab%030x", n) }

// Report returns request n, which began n seconds after Epoch and spent its
// second in the function shop.step<n>End.
func Report(n int, changes ...func(*report.Report)) *report.Report {
	r := &report.Report{Summary: report.Summary{
		ID: ID(n), TraceID: TraceID(n), Name: "GET /orders/{id}", Group: "GET /orders/{id}", Status: "200",
		Start: Epoch.Add(time.Duration(n) * time.Second), Duration: time.Second, State: report.Done,
		Verdict: "1.0 s of 1.0 s waiting for a database/sql connection at orders.go:88", Cause: "waiting for a database/sql connection at orders.go:88",
		Service: "shop", Instance: Instance, Build: "0123456789abcdef0123456789abcdef01234567",
	}}
	for _, change := range changes {
		change(r)
	}
	r.Critical = []report.Interval{{End: r.Duration, Stack: stack(fmt.Sprintf("shop.step%dEnd", n)), State: report.Blocked, Source: report.Tick}}
	r.Lanes = []report.Lane{{Name: "handler", Role: report.Handler, Intervals: r.Critical}}
	return r
}

func stack(tip string) report.Stack {
	var s report.Stack
	for i, name := range []string{"net/http.(*conn).serve", "net/http.serverHandler.ServeHTTP", "net/http.(*ServeMux).ServeHTTP", "shop.handle", tip} {
		s = append(s, &report.Frame{Func: name, File: "/src/shop/orders.go", Line: 10 + i})
	}
	return s
}

// InGroup changes a report's group.
func InGroup(key string) func(*report.Report) { return func(r *report.Report) { r.Group = key } }

// Lasting changes a report's duration.
func Lasting(d time.Duration) func(*report.Report) { return func(r *report.Report) { r.Duration = d } }

// Running makes a report partial.
func Running(r *report.Report) { r.State = report.InProgress }

// Period returns an instance's minute n, in which each group had nine normal
// requests of 10 ms and a slow one of a second.
func Period(instance string, n int, groups ...string) *period.Period {
	from := Epoch.Add(time.Duration(n) * time.Minute)
	p := &period.Period{From: from, To: from.Add(time.Minute), Service: "shop", Instance: instance, Build: "v1"}
	for _, key := range groups {
		p.Groups = append(p.Groups, period.Group{
			Key: key, NormalRequests: 9, SlowRequests: 1,
			Normal: []report.Sample{{Stack: stack("shop.quick"), State: report.Running, Value: int64(90 * time.Millisecond)}},
			Slow:   []report.Sample{{Stack: stack("shop.slow"), State: report.Blocked, Value: int64(time.Second)}},
		})
	}
	return p
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Save saves the reports.
func Save(t testing.TB, s store.Store, reports ...*report.Report) {
	t.Helper()
	for _, r := range reports {
		Must(t, s.SaveReport(r))
	}
}

// All returns the requests of all pages of a query.
func All(t testing.TB, r store.Reader, q store.Query) []report.Summary {
	t.Helper()
	if q.Limit == 0 {
		q.Limit = 1000
	}
	var all []report.Summary
	for {
		page, err := r.List(t.Context(), q)
		Must(t, err)
		if len(page.Requests) > q.Limit {
			t.Fatalf("a page of %d, with a limit of %d", len(page.Requests), q.Limit)
		}
		all = append(all, page.Requests...)
		if page.Next == "" {
			return all
		}
		q.Cursor = page.Next
	}
}

// Numbers returns the n of each request.
func Numbers(requests []report.Summary) []int {
	numbers := make([]int, len(requests))
	for i, s := range requests {
		id, _ := store.ParseID(s.ID)
		numbers[i] = int(id)
	}
	return numbers
}

// Figure returns the value of a figure, which must exist.
func Figure(t testing.TB, set *stats.Set, name string) int {
	t.Helper()
	for _, f := range set.Snapshot().Figures {
		if f.Name == name {
			return int(f.Value)
		}
	}
	t.Fatalf("no figure %s", name)
	return 0
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Log collects what is written to it, from any goroutine.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has reports whether the log holds the text.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }

// Logger returns a logger that writes to l.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }
