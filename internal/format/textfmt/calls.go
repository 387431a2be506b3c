package textfmt

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
)

// calls lists the request's calls, each with the requests that served it.
func (p *page) calls(d *document.Document) {
	calls := d.Report.Calls
	rows := [][]string{{"total", "count", "longest", "errors", "call"}}
	under := func(text string) { rows = append(rows, []string{"", "", "", "", text}) }
	callees := func(list []document.Callee) {
		for depth, c := range document.Levels(list) {
			indent := strings.Repeat("  ", depth+1)
			remark := ""
			if c.ByTime {
				remark = ", matched by time"
			}
			under(indent + "→ " + calleeName(c) + ", " + document.Duration(c.Duration) + " (requests/" + c.ID + remark + ")")
			under(indent + "  " + cmp.Or(c.Verdict, "No verdict."))
			if c.Culprit != "" {
				under(indent + "  culprit: " + culprit(c.Summary))
			}
		}
	}
	left := 0
	for i, c := range calls {
		served := d.CalleesOf(&calls[i])
		if i >= maxRows && len(served) == 0 {
			left++
			continue
		}
		rows = append(rows, []string{
			document.Duration(c.Total), strconv.Itoa(c.Count), document.Duration(c.Longest), strconv.Itoa(c.Errors),
			strings.Join(strings.Fields(c.Kind+" "+c.Target+" "+c.What), " "),
		})
		if c.Profile != "" {
			under("  the callee says that its profile is at " + c.Profile)
		}
		callees(served)
	}
	if served := d.CalleesOf(nil); len(served) > 0 {
		under("calls that were not recorded")
		callees(served)
	}
	if len(rows) > 1 {
		p.heading("Calls (uses of something outside the process; like ones are summed)")
		p.table("rrrr", rows)
		p.more(left)
	}
}

func calleeName(c document.Callee) string { return strings.TrimSpace(c.Service + " " + c.Name) }
