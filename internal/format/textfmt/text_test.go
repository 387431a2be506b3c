package textfmt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/textfmt"
	"github.com/tailprof/tailprof/report"
)

func library(name string, depth int) (frames report.Stack) {
	for i := range depth {
		frames = append(frames, &report.Frame{Func: fmt.Sprintf("net/http.%s%d", name, i), File: "net/http/server.go", Line: i + 1})
	}
	return frames
}

func deep(name string, line int, tip string) report.Stack {
	frames := append(library("outer", 20), &report.Frame{Func: "main." + name, File: "/src/" + name + ".go", Line: line})
	return append(frames, library(tip, 40)...)
}

func write(t *testing.T, r *report.Report) string {
	var out strings.Builder
	if err := textfmt.Write(&out, document.OfReport(r, report.CriticalView)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheVerdictsFramesAreNeverLeftOut(t *testing.T) {
	r := &report.Report{Blames: []report.Blame{{Wait: library("wait", 3), Doing: deep("export", 31, "inner")}}}
	r.Verdict = "3 s of 5 s waiting at orders.go:88 (main.orders), in http.outer9"
	spend := func(d time.Duration, frames report.Stack) {
		r.Critical = append(r.Critical, report.Interval{Start: r.Duration, End: r.Duration + d, Stack: frames, State: report.Blocked})
		r.Duration += d
	}
	// Each of the other stacks is heavier than any of the verdict's.
	for i := range 12 {
		spend(150*time.Millisecond, deep("other", i+1, "inner"))
	}
	for i := range 30 {
		spend(100*time.Millisecond, deep("orders", 88, fmt.Sprintf("path%d_", i)))
	}
	_, body, _ := strings.Cut(write(t, r), "\n")
	for _, want := range []string{"/src/orders.go:88", "http.path0_0 ", "/src/export.go:31", "http.outer9 ", " frames\n", "lighter stacks"} {
		if !strings.Contains(body, want) {
			t.Errorf("no %q in\n%s", want, body)
		}
	}
}
