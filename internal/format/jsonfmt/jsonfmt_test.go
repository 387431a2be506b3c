package jsonfmt_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/report"
)

func write(t *testing.T, d *document.Document) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := jsonfmt.Write(&out, d); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func load(t *testing.T, id string) *document.Document {
	t.Helper()
	r, err := webtest.Shop(t).Store.Load(t.Context(), report.Summary{ID: id})
	if err != nil {
		t.Fatal(err)
	}
	return document.OfReport(r, report.CriticalView)
}

func TestRequestHasItsDetail(t *testing.T) {
	out := string(write(t, load(t, webtest.CheckoutID)))
	for _, want := range []string{
		`"status":"504","start":"2026-03-14T03:07:00Z","duration_ms":10000,"state":"done"`,
		`"coverage_ms":{"exact":9000,"tick":1000}`,
		`"held_ms":5000,"doing":[{"func":"example.com/shop.nightlyReport","file":"example.com/shop/report.go","line":61}`,
		`"process":{"gc_cycles":3,"gc_pause_ms":2,"goroutines":412,"other_slow":7,"estimated":true}`,
		`{"name":"save order","start_ms":1000,"end_ms":7000}`, `"tags":{"tenant":"acme"}`, `"message":"the pool is exhausted"`,
		`"name":"shop.sendMail","role":"child","id":73`, `"notes":["The recorder began`,
		`"culprit":"nightly report in shop.nightlyReport"`, `"resource":"the orders pool","units":8`, `"for_ms":42000,"activity":"sleeping"`,
		`{"kind":"sql","target":"orders","what":"SELECT price FROM items WHERE id = ?","count":3,"total_ms":500,"longest_ms":250,"errors":1`,
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in %s", want, out)
		}
	}
}

func TestStacksLeadToTheirFrames(t *testing.T) {
	for id, want := range map[string]struct {
		tip  string
		took time.Duration
	}{webtest.CheckoutID: {"database/sql.(*DB).conn", 6 * time.Second}, webtest.HostileID: {webtest.Hostile, time.Second}} {
		var got struct {
			Frames  []struct{ Func string }
			Samples []struct {
				Stack []int
				Value time.Duration
			}
		}
		if err := json.Unmarshal(write(t, load(t, id)), &got); err != nil {
			t.Fatal(err)
		}
		heaviest := got.Samples[0]
		if tip := got.Frames[heaviest.Stack[len(heaviest.Stack)-1]].Func; tip != want.tip || heaviest.Value != want.took {
			t.Errorf("%v in %q, want %+v", heaviest.Value, tip, want)
		}
	}
}

func TestEmptyProfileHasEmptyLists(t *testing.T) {
	got := string(write(t, &document.Document{Profile: &report.Profile{Unit: report.Count}}))
	if want := `{"title":"","unit":"count","total":0,"samples":[],"frames":[],"notes":[]}` + "\n"; got != want {
		t.Errorf("got %s", got)
	}
}
