package web

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

// The writers here ignore errors: a draft remembers its first.

// maxCell keeps one long name from widening every row of a table.
const maxCell = 120

// table writes aligned columns. An empty cell reads "-", so that awk can count them.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer, heads ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.row(heads...)
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		end := "\n"
		if i < len(cells)-1 {
			cell, end = safe.Clip(cell, maxCell), "\t"
		}
		fmt.Fprint(t, cmp.Or(document.Printable(cell), "-"), end)
	}
}

func writeWarnings(w io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", document.Printable(warning))
	}
}

func writeRequests(w io.Writer, requests []report.Summary) {
	t := newTable(w, "START", "DURATION", "STATE", "STATUS", "ID", "TRACE", "NAME", "VERDICT")
	for _, s := range requests {
		t.row(s.Start.UTC().Format(time.RFC3339), s.Duration.Round(time.Millisecond).String(),
			string(s.State), s.Status, s.ID, s.TraceID, s.Name, s.Verdict)
	}
	t.Flush()
}

func writeList(w io.Writer, page *ui.Overview, filtered bool, now time.Time) {
	writeWarnings(w, allWarnings(page))
	writeIncidents(w, page.Leading(), now)
	if more := len(page.Incidents) - len(page.Leading()); more > 0 {
		fmt.Fprintf(w, "incidents lists %d more.\n\n", more)
	}
	files := page.Files
	if len(files) > 0 {
		t := newTable(w, "PATH", "TOTAL", "FILE")
		for _, f := range files {
			t.row(f.Path, f.Total, f.Title)
		}
		t.Flush()
		fmt.Fprintln(w)
	}
	switch {
	case len(page.Requests) > 0:
		writeRequests(w, page.Requests)
		fmt.Fprintln(w, "\nOpen one at requests/ID, by its id or its trace id.")
	case page.Unsaved != "":
		fmt.Fprintln(w, "Requests may have been slow all the same: /groups counts them, and /status says what to do.")
	case filtered:
		fmt.Fprintln(w, "No saved request matches. Widen the time range, or drop a filter.")
	case len(files) == 0 && page.Next == "":
		fmt.Fprintln(w, "No slow requests have been saved. /live lists those running now, and /groups counts all requests.")
	}
	if page.Next != "" {
		fmt.Fprintf(w, "There are older requests: add cursor=%s\n", document.Printable(page.Next))
	}
}

func writeLive(w io.Writer, running []report.Summary) {
	if len(running) == 0 {
		fmt.Fprintln(w, "No request is running.")
		return
	}
	writeRequests(w, running)
}

func writeGroups(w io.Writer, rows []ui.GroupRow, warnings []string) {
	writeWarnings(w, warnings)
	if len(rows) == 0 {
		fmt.Fprintln(w, "No request has finished in this time range.")
		return
	}
	t := newTable(w, "REQUESTS", "SLOW", "P50", "P99", "GROUP", "COMMONEST CAUSE")
	for _, g := range rows {
		cause := ""
		if len(g.Causes) > 0 {
			cause = g.Causes[0].Text
		}
		t.row(strconv.FormatInt(g.Requests, 10), strconv.FormatInt(g.Slow, 10), quantile(g.P50), quantile(g.P99), cmp.Or(g.Key, `""`), cause)
	}
	t.Flush()
	if slices.ContainsFunc(rows, func(g ui.GroupRow) bool { return g.Partial }) {
		fmt.Fprintln(w, "\n"+ui.Uncounted)
	}
	fmt.Fprintln(w, "\nOpen one at groups?key=GROUP, with set=slow, all or diff.")
}

// quantile has no space in it, so that awk can count the columns.
func quantile(ms ui.Millis) string { return strings.ReplaceAll(ms.String(), " ", "") }

func writeStatus(w io.Writer, snap stats.Snapshot) {
	fmt.Fprintf(w, "%s\n\n", document.Printable(snap.Health().Summary))
	t := newTable(w, "SOURCE", "STATE", "WHY")
	for _, s := range snap.Sources {
		state := "off"
		if s.On {
			state = "on"
		}
		t.row(s.Name, state, s.Why)
	}
	t.Flush()
	fmt.Fprintln(w)
	t = newTable(w, "FIGURE", "VALUE", "MEANING")
	for _, f := range snap.Figures {
		t.row(f.Name, strconv.FormatFloat(math.Round(f.Value*1e6)/1e6, 'f', -1, 64), f.Help)
	}
	t.Flush()
}
