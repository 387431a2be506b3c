package callee_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/web/callee"
	"github.com/tailprof/tailprof/report"
)

const ms = time.Millisecond

type option func(*report.Report)

// request is one on a machine of its own, from start to end in milliseconds.
func request(name string, start, end time.Duration, options ...option) *report.Report {
	r := &report.Report{Host: name, Summary: report.Summary{
		ID: name, Name: "GET /" + name, Service: "service-" + name, State: report.Done,
		Start: time.Unix(1e9, 0).Add(start * ms), Duration: (end - start) * ms,
	}}
	for _, o := range options {
		o(r)
	}
	return r
}

// calls, waits and span take times since the request's start.
func calls(target string, start, end time.Duration) option {
	return func(r *report.Report) {
		r.Calls = append(r.Calls, report.Call{Kind: "http", Target: target, Count: 1, Spans: []report.CallSpan{{Start: start * ms, End: end * ms}}})
	}
}

func waits(function string, start, end time.Duration) option {
	return func(r *report.Report) {
		r.Lanes = append(r.Lanes, report.Lane{Intervals: []report.Interval{
			{Start: start * ms, End: end * ms, State: report.Blocked, Stack: report.Stack{{Func: "main.f"}, {Func: function}}},
		}})
	}
}

func span(id string, start, end time.Duration) option {
	return func(r *report.Report) {
		r.Phases = append(r.Phases, report.Phase{SpanID: id, Start: start * ms, End: end * ms})
	}
}

func failed(r *report.Report) { r.Calls[0].Errors = 1 }

func find(t *testing.T, trace ...*report.Report) []document.Callee {
	var summaries []report.Summary
	for _, r := range trace {
		summaries = append(summaries, r.Summary)
	}
	return callee.Find(t.Context(), func(_ context.Context, s report.Summary) (*report.Report, error) {
		if s.ID == "gone" {
			return nil, errors.New("gone")
		}
		return trace[slices.Index(summaries, s)], nil
	}, trace[0], summaries)
}

// draw writes "target>callee", with ! where that is certain.
func draw(callees []document.Callee) string {
	var parts []string
	for _, c := range callees {
		part := c.ID
		if c.Via != nil {
			part = c.Via.Target + ">" + part
		}
		if !c.ByTime {
			part += "!"
		}
		if len(c.Callees) > 0 {
			part += "(" + draw(c.Callees) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestCalleesGoUnderTheirCalls(t *testing.T) {
	const client, mutex = "net/http.(*Client).Do", "sync.(*Mutex).Lock"
	for name, c := range map[string]struct {
		want  string
		trace []*report.Report
	}{
		"a chain": {"x>b(y>c(z>d))", []*report.Report{
			request("a", 0, 1006, calls("x", 1, 1005)), request("d", 4, 1002), request("c", 3, 1003, calls("z", 0, 1000)), request("b", 2, 1004, calls("y", 0, 1002))}},
		"from its middle": {"y>c", []*report.Report{
			request("b", 2, 1004, calls("y", 0, 1002)), request("a", 0, 1006, calls("x", 1, 1005)), request("c", 3, 1003)}},
		"a sibling that another encloses": {"x>b y>c", []*report.Report{
			request("a", 0, 3000, calls("x", 0, 3000), calls("y", 500, 1500)), request("b", 1, 2999, calls("w", 100, 2900)), request("c", 501, 1499)}},
		"twins, told apart by name": {"service-b:80>b service-c:80>c", []*report.Report{
			request("a", 0, 1010, calls("service-c:80", 0, 1001), calls("service-b:80", 0, 1005)), request("b", 0, 1000), request("c", 0, 1004)}},
		"a caller that gave up": {"x>b(y>c)", []*report.Report{
			request("a", 0, 1000, calls("x", 1, 1000), failed), request("b", 2, 5000, calls("y", 1, 4997)), request("c", 4, 4998)}},
		"its callee does not adopt it": {"y>c", []*report.Report{
			request("b", 2, 5000, calls("y", 1, 4997)), request("a", 0, 1000, calls("x", 1, 1000), failed), request("c", 4, 4998)}},
		"a clock 2 s behind": {"x>b", []*report.Report{request("a", 0, 1000, calls("x", 10, 990)), request("b", -1990, -1020)}},
		"a clock an hour ahead, and a span id": {"y>b!", []*report.Report{
			request("a", 0, 2000, calls("x", 0, 1000), calls("y", 1000, 2000), span("s", 1000, 2000)),
			request("b", 3_600_000, 3_600_990, func(r *report.Report) { r.SpanID = "s" })}},
		"a link from the callee": {"x>b!", []*report.Report{
			request("a", 0, 1000, calls("x", 0, 1000), func(r *report.Report) { r.Calls[0].Profile = "/profiles/requests/b" }), request("b", 9000, 9500)}},
		"no wrapper": {"b(c)", []*report.Report{
			request("a", 0, 1006, waits(client, 200, 1005)), request("b", 2, 1004, waits(client, 200, 1000)), request("c", 100, 1001, waits(mutex, 0, 900))}},
		"a proxy that retries":         {"x>b x>gone", []*report.Report{request("a", 0, 2000, calls("x", 0, 2000)), request("b", 0, 1000), request("gone", 1000, 1990)}},
		"no call and no wait for one":  {"", []*report.Report{request("a", 0, 2000, waits(mutex, 0, 2000)), request("b", 500, 1500)}},
		"a later request of the trace": {"", []*report.Report{request("a", 0, 1000, calls("x", 0, 1000)), request("b", 1500, 2100)}},
		"a statement has no callee": {"", []*report.Report{
			request("a", 0, 1000, calls("x", 0, 1000), func(r *report.Report) { r.Calls[0].Kind = "sql" }), request("b", 1, 999)}},
	} {
		if got := draw(find(t, c.trace...)); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAnyTraceGivesABoundedTree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var trace []*report.Report
		n := 2 + random.IntN(40)
		for i := range n {
			r := request(fmt.Sprint(i), 0, 1000, calls("x", 0, 1000), span(fmt.Sprint(random.IntN(n)), 0, 1000))
			r.SpanID = fmt.Sprint(i)
			trace = append(trace, r)
		}
		seen := map[string]bool{"0": true}
		for _, c := range document.Levels(find(t, trace...)) {
			if seen[c.ID] || len(seen) > callee.MaxLoaded {
				t.Fatalf("%s after %v", c.ID, seen)
			}
			seen[c.ID] = true
		}
	}
}
