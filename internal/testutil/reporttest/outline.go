package reporttest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Outline returns what a golden file keeps of a report: all that a reader would
// notice, in lines that compare well.
func Outline(r *report.Report) string {
	var out strings.Builder
	fmt.Fprintf(&out, "verdict: %s\ncause: %s\nprocess: %+v\n", r.Verdict, r.Cause, r.Process)
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "note: %s\n", note)
	}
	for _, b := range r.Blames {
		fmt.Fprintf(&out, "holder: %d %q held %v of %v, %v in %s; released in %s\n", b.Goroutine, b.RequestName,
			b.Held.Round(time.Millisecond), b.Waited.Round(time.Millisecond), b.DoingFor.Round(time.Millisecond), Brief(b.Doing), Brief(b.Released))
	}
	totals := map[string]time.Duration{}
	add := func(lane string, intervals []report.Interval) {
		for _, iv := range intervals {
			totals[fmt.Sprintf("%s: %s %s %q %s", lane, iv.Source, iv.State, iv.Phase, Brief(iv.Stack))] += iv.Duration() * time.Duration(1+iv.Alike)
		}
	}
	add("critical", r.Critical)
	for _, lane := range r.Lanes {
		add(string(lane.Role)+" "+path.Base(lane.Name), lane.Intervals)
	}
	fmt.Fprintf(&out, "lanes: %d\n", len(r.Lanes))
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		if totals[key] >= r.Duration/100 {
			fmt.Fprintf(&out, "%s %v\n", key, totals[key].Round(time.Millisecond))
		}
	}
	return out.String()
}

// Brief returns the last few calls of a stack.
func Brief(stack report.Stack) string {
	var calls []string
	for _, f := range stack[max(0, len(stack)-3):] {
		calls = append(calls, fmt.Sprintf("%s:%d", path.Base(f.Func), f.Line))
	}
	return strings.Join(calls, " > ")
}
