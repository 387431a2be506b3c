package textfmt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

func (p *page) request(d *document.Document) {
	r := d.Report
	p.line("%s", cmp.Or(r.Verdict, "No verdict."))
	p.verdict = r.Verdict
	for _, c := range d.SlowCallees() {
		p.line("→ %s: %s", calleeName(c), c.Verdict)
	}
	p.line("")
	p.table("l", requestFacts(r))
	p.blames(r.Blames)
	p.calls(d)
	p.sources(r)
	p.process(r.Process)
	p.phases(r.Phases)
	if d.Profile.Total() == 0 {
		p.heading("This profile has no samples.")
	} else {
		view := d.ViewName()
		p.breakdown(fmt.Sprintf("States (%s)", view), d.Profile, 1, func(s report.Sample) string { return string(s.State) })
		p.stacks(fmt.Sprintf("Heaviest stacks (%s), innermost call first", view), d.Profile)
	}
	p.logs(r.Logs)
}

func requestFacts(r *report.Report) facts {
	var f facts
	f.add("request", r.Name)
	f.addDuration("duration", r.Duration, map[report.Progress]string{
		report.InProgress:  " so far, and still running",
		report.Interrupted: " when last saved; interrupted, as the process died first",
	}[r.State])
	if r.Culprit != "" {
		f.add("culprit", culprit(r.Summary))
	}
	if r.HeldUp > 0 {
		f.add("held up", document.Plural(r.HeldUp, "request"))
	}
	f.add("status", r.Status)
	f.add("cancelled", r.Cancelled)
	f.add("start", r.Start.UTC().Format(timeLayout))
	source := ""
	if r.ThresholdSource != "" {
		source = " (" + r.ThresholdSource + ")"
	}
	f.addDuration("threshold", r.Threshold, source)
	f.addDuration("deadline", r.Deadline, " after the start")
	f.add("id", r.ID)
	f.add("trace id", r.TraceID)
	f.add("span id", r.SpanID)
	f.add("group", r.Group)
	for _, part := range [][2]string{{"method", r.Method}, {"route", r.Route}, {"path", r.Path}} {
		if r.Name != part[1] && !slices.Contains(strings.Fields(r.Name), part[1]) {
			f.add(part[0], part[1])
		}
	}
	f.add("service", r.Service)
	f.add("host", r.Host)
	f.add("instance", r.Instance)
	f.add("build", r.Build)
	for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
		f.add("tag", key+"="+r.Tags[key])
	}
	return f
}

func culprit(s report.Summary) string {
	if s.CulpritID == "" {
		return document.Culprit(s)
	}
	return document.Culprit(s) + " (requests/" + s.CulpritID + ")"
}

func (p *page) sources(r *report.Report) {
	meaning := map[report.Source]string{
		report.Exact:    "exact: times and stacks from the recorder",
		report.Sampled:  "sampled stacks: times from the recorder, stacks from the nearest sample",
		report.Tick:     fmt.Sprintf("sampled: %s, each standing for about %s", document.Plural(r.Ticks, "sample"), document.Duration(r.TickGap)),
		report.Inferred: "inferred from samples: a wait, shared among the goroutines it may have been for",
		report.NoSource: "not observed",
	}
	sums := map[string]int64{}
	for _, iv := range r.Critical {
		sums[cmp.Or(meaning[iv.Source], string(iv.Source))] += int64(iv.Duration())
	}
	if len(sums) > 0 {
		p.heading("Sources (a sample is one look at the request's stacks; the recorder is Go's flight recorder)")
		p.shares(sums, int64(r.Duration))
	}
}

func (p *page) blames(blames []report.Blame) {
	for i, b := range blames {
		if i == 0 {
			p.heading("Holders (who had what the request waited for)")
		} else {
			p.line("")
		}
		if i == 0 || b.Waited != blames[i-1].Waited || !slices.EqualFunc(b.Wait, blames[i-1].Wait, func(f, g *report.Frame) bool { return *f == *g }) {
			p.line("  The request waited %s at", document.Duration(b.Waited))
			p.stack(b.Wait)
		}
		holder := "Another goroutine"
		if b.Goroutine != 0 {
			holder = fmt.Sprintf("Goroutine %d", b.Goroutine)
		}
		if name := cmp.Or(b.RequestName, "another request"); b.RequestID != "" {
			holder += fmt.Sprintf(", working for %s (request %s),", name, b.RequestID)
		} else if b.RequestName != "" {
			holder += ", working for " + name + ","
		}
		p.line("  %s %s.", holder, document.Holding(b))
		if facts := document.HolderFacts(b); facts != "" {
			p.line("  %s", facts)
		}
		if len(b.Taken) > 0 {
			p.line("  It took hold at")
			p.stack(b.Taken)
		}
		switch {
		case len(b.Doing) > 0 && b.DoingFor > 0:
			p.line("  Meanwhile it spent %s at", document.Duration(b.DoingFor))
		case len(b.Doing) > 0:
			p.line("  It was seen at")
		case b.Activity == "" && b.Ended == 0:
			p.line("  What it was doing meanwhile was not observed.")
		}
		p.stack(b.Doing)
		if len(b.Released) > 0 {
			p.line("  It let go at")
			p.stack(b.Released)
		}
	}
}

func (p *page) process(process report.Process) {
	var f facts
	count := func(name string, n int) {
		if n != 0 {
			f.add(name, strconv.Itoa(n))
		}
	}
	f.addDuration("stalled", process.Stalled, " in which the process did not run at all")
	f.addDuration("throttled", process.Throttled, " by the cgroup's CPU quota")
	count("GC cycles", process.GCCycles)
	f.addDuration("GC pauses", process.GCPause, "")
	f.addDuration("GC assists", process.GCAssist, " of CPU, over all goroutines")
	f.addDuration("scheduler delay", process.SchedDelay, " at the 99th percentile")
	count("goroutines", process.Goroutines)
	count("other slow requests", process.OtherSlow)
	if len(f) == 0 {
		return
	}
	if process.Estimated {
		p.heading("The process meanwhile (GC and scheduler figures are estimates, over a wider window)")
	} else {
		p.heading("The process meanwhile")
	}
	p.table("l", f)
}

func (p *page) phases(phases []report.Phase) {
	if len(phases) == 0 {
		return
	}
	rows := [][]string{{"at", "took", "phase"}}
	for _, phase := range slices.SortedStableFunc(slices.Values(phases), func(a, b report.Phase) int { return cmp.Compare(a.Start, b.Start) }) {
		name := phase.Name
		if phase.SpanID != "" {
			name += " (span " + phase.SpanID + ")"
		}
		rows = append(rows, []string{document.Duration(phase.Start), document.Duration(phase.End - phase.Start), name})
	}
	p.heading("Phases")
	p.table("rr", rows)
}

func (p *page) logs(logs []report.LogRecord) {
	if len(logs) == 0 {
		return
	}
	var rows [][]string
	for _, l := range logs {
		rows = append(rows, []string{document.Duration(l.At), l.Level, l.Message + "  " + l.Attrs})
	}
	p.heading("Logs")
	p.table("rl", rows)
}
