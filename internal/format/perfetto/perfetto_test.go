package perfetto_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/perfetto"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/report"
)

// slicesOf returns each slice as "track | name | start | length", and fails
// unless those of a track nest, as the viewer demands.
func slicesOf(t *testing.T, d *document.Document) (all []string) {
	var buf bytes.Buffer
	if err := perfetto.Write(&buf, d); err != nil {
		t.Fatal(err)
	}
	var trace struct {
		TraceEvents []struct {
			Ph, Name string
			Tid      int
			TS, Dur  float64
			Args     struct{ Name string }
		}
	}
	if err := json.Unmarshal(buf.Bytes(), &trace); err != nil {
		t.Fatal(err)
	}
	names, open := map[int]string{}, map[int][]float64{}
	for _, e := range trace.TraceEvents {
		if e.Name == "thread_name" {
			names[e.Tid] = e.Args.Name
		}
		if e.Ph != "X" {
			continue
		}
		// In floats, as the viewers do it.
		ends := slices.DeleteFunc(open[e.Tid], func(end float64) bool { return end <= e.TS })
		if len(ends) > 0 && e.TS+e.Dur > ends[len(ends)-1] {
			t.Fatalf("%+v does not nest", e)
		}
		open[e.Tid] = append(ends, e.TS+e.Dur)
		all = append(all, fmt.Sprintf("%s | %s | %v | %v", names[e.Tid], e.Name, time.Duration(e.TS*1000), time.Duration(e.Dur*1000)))
	}
	return all
}

func TestSlices(t *testing.T) {
	want := map[string][]string{
		"critical": {
			"request | GET /orders/{id} | 0s | 10.2s",
			"phases | load | 100ms | 8.9s", "phases | audit | 8s | 1.5s",
			"handler (goroutine 41): state | blocked: select | 100ms | 8.9s",
			"handler (goroutine 41) | example.com/shop.(*Server).orders | 100ms | 10.1s",
			"handler (goroutine 41) | database/sql.(*DB).conn | 100ms | 8.9s",
			"critical path | time.Sleep | 9s | 900ms",
			"example.com/shop.price | time.Sleep | 9s | 900ms",
		},
		"groups": {"merged stacks, not in time order; a sample is drawn as 1 µs | main | 2µs | 3µs"},
	}
	for kind, d := range formattest.Documents() {
		if d.Base != nil {
			continue
		}
		got := slicesOf(t, d)
		for _, slice := range want[kind] {
			if !slices.Contains(got, slice) {
				t.Errorf("%s lacks %q in %q", kind, slice, got)
			}
		}
	}
}

func TestNeighboursDoNotOverlapAsFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := &report.Report{}
	for i := range 500 {
		end := r.Duration + time.Duration(random.Int64N(1<<random.IntN(30)))
		r.Critical = append(r.Critical, report.Interval{Start: r.Duration, End: end, Stack: formattest.Stack("main", fmt.Sprint(i/3), fmt.Sprint(i))})
		r.Duration = end
	}
	if got := slicesOf(t, document.OfReport(r, report.CriticalView)); len(got) < 500 {
		t.Errorf("only %d slices", len(got))
	}
}

func TestCalls(t *testing.T) {
	got := slicesOf(t, document.OfReport(formattest.ReportWithCulprit(), report.CriticalView))
	for _, want := range []string{"calls | sql orders SELECT total FROM carts WHERE id = ? | 9s | 500ms", "calls | http payments:443 POST | 9.2s | 600ms"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q in %q", want, got)
		}
	}
}
