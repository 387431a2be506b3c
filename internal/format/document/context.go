package document

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Context says what a profile is of, for a file that is read away from the page
// that it came from: the service, the request, the time and the view.
func (d *Document) Context() string {
	const layout = "2006-01-02 15:04:05 UTC"
	origin, start := d.Origin, d.Profile.Start
	var parts []string
	add := func(name, value string) {
		if value != "" {
			parts = append(parts, strings.TrimSpace(name+" "+value))
		}
	}
	if r := d.Report; r != nil {
		origin, start = Origin{r.Service, r.Instance, r.Build}, r.Start
	}
	add("service", origin.Service)
	add("instance", origin.Instance)
	add("build", origin.Build)
	switch r := d.Report; {
	case r != nil:
		add("request", r.Name+" ("+r.ID+")")
		add("trace", r.TraceID)
		add("at", start.UTC().Format(layout))
	case !start.IsZero() && d.Profile.Duration >= time.Second:
		add("from", start.UTC().Format(layout)+" to "+start.Add(d.Profile.Duration).UTC().Format(layout))
	case !start.IsZero():
		add("at", start.UTC().Format(layout))
	}
	if d.View != "" || d.Report != nil {
		add("view:", d.ViewName())
	}
	return strings.Join(parts, " · ")
}

// ViewName returns the view in words.
func (d *Document) ViewName() string { return viewNames[cmp.Or(d.View, report.CriticalView)] }

var viewNames = map[report.View]string{
	report.CriticalView: "critical path",
	report.HandlerView:  "handler alone",
	report.AllView:      "all goroutines",
}

// Caveat returns what a reader of self times should know, if a twentieth or
// more of the profile is of Go code that was running. A wait's stack is exact.
func (d *Document) Caveat() string {
	var running int64
	for _, s := range d.Profile.Samples {
		if s.State == report.Running && !slices.ContainsFunc(s.Stack, func(f *report.Frame) bool { return f.Module != "" }) {
			running += s.Value
		}
	}
	if running == 0 || running < d.Profile.Total()/20 {
		return ""
	}
	return "Go samples running code only at safe points, so its self time can land on a caller or a nearby line. Totals are more reliable."
}
