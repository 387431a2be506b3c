package perfetto_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/perfetto"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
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
	names, open := map[int]string{}, map[int][]time.Duration{}
	for _, e := range trace.TraceEvents {
		if e.Name == "thread_name" {
			names[e.Tid] = e.Args.Name
		}
		if e.Ph != "X" {
			continue
		}
		start, length := time.Duration(math.Round(e.TS*1000)), time.Duration(math.Round(e.Dur*1000))
		ends := slices.DeleteFunc(open[e.Tid], func(end time.Duration) bool { return end <= start })
		if len(ends) > 0 && start+length > ends[len(ends)-1] {
			t.Errorf("%+v does not nest", e)
		}
		open[e.Tid] = append(ends, start+length)
		all = append(all, fmt.Sprintf("%s | %s | %v | %v", names[e.Tid], e.Name, start, length))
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
