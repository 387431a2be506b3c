package tailprof_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func TestBeginCopiesWhatTheServerWillReuse(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	var buffers [][]byte
	borrowed := func(s string) string {
		buffers = append(buffers, []byte(s))
		return unsafe.String(&buffers[len(buffers)-1][0], len(s))
	}
	headers := map[string]string{"traceparent": "00-" + traceID + "-00f067aa0ba902b7-01", "tenant": "acme"}
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour, GroupBy: func(r grouping.Request) string { return r.Header("tenant") }})
	ctx, end := rig.Begin(t.Context(), tailprof.Request{
		Method: borrowed("PUT"), Route: borrowed("/orders/:id"), Path: borrowed("/orders/7"),
		Header: func(name string) string { return borrowed(headers[name]) },
	})
	for _, b := range buffers {
		clear(b)
	}
	execctx.From(ctx).Capture()
	end("504")
	end("200")
	r := rig.Next()
	if r.Name != "PUT /orders/:id" || r.Path != "/orders/7" || r.Status != "504" || r.Group != "acme" || r.TraceID != traceID {
		t.Errorf("got %+v at %q", r.Summary, r.Path)
	}
}

func TestEndRestoresTheLabelsOfItsOwnGoroutineOnly(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	before := label.Pointer()
	_, end := rig.Begin(t.Context(), tailprof.Request{})
	end("ok")
	if label.Pointer() != before {
		t.Error("the labels stayed")
	}

	var other sync.WaitGroup
	other.Go(func() { _, end = rig.Begin(t.Context(), tailprof.Request{Route: "elsewhere"}) })
	other.Wait()
	_ = rig.Do(t.Context(), "job", func(context.Context) error {
		own := label.Pointer()
		if end("ok"); label.Pointer() != own {
			t.Error("ending another's request changed this one's labels")
		}
		return nil
	})
	if groups := rig.Groups(); groups["elsewhere"] != 1 || groups["(no route)"] != 1 {
		t.Errorf("the groups are %v", groups)
	}
}

func sleepInHandler() { time.Sleep(beat) }

func TestBeginTellsTheHandlerFromItsChildren(t *testing.T) {
	rig := proftest.Start(t, brisk())
	_, end := rig.Begin(t.Context(), tailprof.Request{Route: "Orders.Get"})
	for range 2 {
		go func() { <-t.Context().Done() }()
	}
	took := rig.Dwell("sleepInHandler", sleepInHandler)
	end("ok")
	if err := covers(rig.Next(), report.HandlerView, "sleepInHandler", took); err != nil {
		t.Error(err)
	}
}

func TestStatusIsThatOfThePage(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{Timeline: tailprof.TimelineOff, GroupBy: func(grouping.Request) string { panic("boom") }})
	_ = rig.Do(t.Context(), "job", func(context.Context) error { return nil })
	var page tailprof.Status
	rig.JSON("/status?format=json", &page)
	status := rig.Profiler.Status()
	if status.Health != "degraded" || !strings.Contains(status.Summary, "GroupBy") || !maps.Equal(status.Sources, page.Sources) ||
		!slices.Equal(slices.Sorted(maps.Keys(status.Figures)), slices.Sorted(maps.Keys(page.Figures))) || status.Figures["groupby_panics"] != 2 {
		t.Errorf("got %+v\nthe page has %+v", status, page)
	}
}
