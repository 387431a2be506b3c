package main

import (
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/report"
)

// row is the pairs of one subject in one scenario.
type row struct {
	scenario
	subject string
	pairs   []*pair
}

// table has a line for each row for which cells returns any.
type table struct {
	title, method string
	columns       []string
	cells         func(row) []string
}

var tables = []table{{
	"Cost",
	"Each figure is the median of the pairs, with their range. Ratios are to the bare server of the same pair; bare against bare is the noise. " +
		"CPU is user and system time from each server's rusage. p99 is of the requests that are not slow, at the client. " +
		"Heap is live heap after a collection, less the bare server's, just after the load.",
	[]string{"Scenario", "Subject", "Pairs", "Bare CPU, µs a request", "CPU ratio", "Bare p99, ms", "p99 ratio", "Heap held, MiB", "Aim, at most"},
	costCells,
}, {
	"Slow requests that tailprof captured",
	"Counts are sums over the pairs, with the warm-up. Shares are of the saved requests' time: observed by any source, and timed by the timeline.",
	[]string{"Scenario", "Slow", "Captured", "Dropped", "Observed, %", "From the timeline, %"},
	captureCells,
}, {
	"A sustained incident",
	"`" + culpritRoute + "` keeps a pool full, and `" + victimRoute + "` queues on it or times out. Victims are those that were slow by their own clock. Counts are sums over the pairs. " +
		"Saved a second is `captured` in the window, of any route; saved victims include the few seconds in which the last exports end. " +
		"The aims: every victim counted, at least 5 saved a second, and 90% of those name the culprit.",
	[]string{"Scenario", "Sent", "Victims", "Counted in `/incidents`", "Incidents in a pair", "Saved a second", "Saved victims", "Name the culprit, %"},
	incidentCells,
}, {
	"tailprof's CPU against its budget",
	"In CPU seconds over the window. Extra is the profiled server's less the bare one's, middleware included. " +
		"The aims: in an incident it is within the budget, and it is always within a factor of 1.3 of `/status`.",
	[]string{"Scenario", "Subject", "Window, s", "Extra", "Budget", "`cpu_seconds` in `/status`", "Extra ÷ `cpu_seconds`"},
	budgetCells,
}, {
	"How much of a slow request is explained",
	"Beside the reference load, overlapping requests of 800 ms each sleep, wait for a lock and compute, in differing shares, and time those three functions themselves. " +
		"The score is 1 − Σ|reported − true| ÷ Σ true over the three. Reported time is read from each tool's own output: tailprof's saved profile, found by trace id; " +
		"fgprof's profile, which names no request; the CPU profile's samples with the request's label; and the state changes of the task's goroutine in the " +
		"flight recorder's trace, which this command decodes.",
	[]string{"Subject", "Of one request, %", "Of all slow requests added up, %"},
	explainCells,
}}

func writeTables(w io.Writer, rows []row) {
	fmt.Fprintf(w, "%s, %s/%s, %d CPUs.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	line := func(cells []string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	for _, t := range tables {
		begun := false
		for _, r := range rows {
			cells := t.cells(r)
			if cells == nil {
				continue
			}
			if !begun {
				begun = true
				fmt.Fprintf(w, "\n### %s\n\n%s\n\n", t.title, t.method)
				line(t.columns)
				line(slices.Repeat([]string{"---"}, len(t.columns)))
			}
			line(cells)
		}
	}
}

func costCells(r row) []string {
	if r.name == explainName {
		return nil
	}
	var aim string
	if r.subject == ours {
		aim = r.aim
	}
	return []string{
		r.title, r.subject, fmt.Sprint(len(r.pairs)),
		fmt.Sprintf("%.0f", median(r.each(func(p *pair) float64 { return p.base.cpuPerRequest() }))),
		spread("%.3f", r.each((*pair).cpuRatio)),
		fmt.Sprintf("%.1f", median(r.each(func(p *pair) float64 { return p.base.p99.Seconds() * 1000 }))),
		spread("%.2f", r.each((*pair).p99Ratio)),
		spread("%.1f", r.each((*pair).heapHeld)), aim,
	}
}

func captureCells(r row) []string {
	figures, sources := map[string]float64{}, map[report.Source]time.Duration{}
	var total time.Duration
	for _, p := range r.pairs {
		for name, value := range p.subject.Figures {
			figures[name] += value
		}
		for source, d := range p.subject.Sources {
			sources[source] += d
			total += d
		}
	}
	if r.name == explainName || figures["slow_requests"] == 0 {
		return nil
	}
	share := func(d time.Duration) string { return fmt.Sprintf("%.1f", 100*float64(d)/float64(total)) }
	return []string{
		r.title, fmt.Sprint(figures["slow_requests"]), fmt.Sprint(figures["captured"]), fmt.Sprint(figures["dropped_captures"]),
		share(total - sources[report.NoSource]), share(sources[report.Exact] + sources[report.Sampled]),
	}
}

func budgetCells(r row) []string {
	if r.subject != ours && r.subject != bare {
		return nil
	}
	extra := func(p *pair) float64 { return (p.subject.cpu() - p.base.cpu()).Seconds() }
	cells := []string{r.title, r.subject, fmt.Sprint(r.seconds), spread("%.3f", r.each(extra))}
	if r.subject == bare {
		return append(cells, "", "", "")
	}
	return append(cells,
		fmt.Sprintf("%.2f", r.pairs[0].subject.close.Figures["cpu_budget_cpus"]*float64(r.seconds)),
		spread("%.3f", r.each(func(p *pair) float64 { return p.subject.change("cpu_seconds") })),
		spread("%.2f", r.each(func(p *pair) float64 { return extra(p) / p.subject.change("cpu_seconds") })))
}

func explainCells(r row) []string {
	if r.name != explainName {
		return nil
	}
	f := r.pairs[0].subject.findings
	var scores []float64
	for id, truth := range f.Truth {
		scores = append(scores, 100*explained(f.Seen[id], truth))
	}
	slices.Sort(scores)
	one := spread("%.0f", scores)
	if len(f.Seen) == 1 && f.Seen[""] != nil {
		one = "cannot tell requests apart"
	}
	return []string{r.subject, one, fmt.Sprintf("%.0f", 100*explained(f.Seen.pooled()[""], f.Truth.pooled()[""]))}
}

// each returns a figure of every pair, sorted.
func (r row) each(figure func(*pair) float64) []float64 {
	var values []float64
	for _, p := range r.pairs {
		values = append(values, figure(p))
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func spread(format string, sorted []float64) string {
	if len(sorted) == 1 {
		return fmt.Sprintf(format, sorted[0])
	}
	return fmt.Sprintf(format+" ("+format+" to "+format+")", median(sorted), sorted[0], sorted[len(sorted)-1])
}

func writeFigures(w io.Writer, p *pair) {
	for _, name := range slices.Sorted(maps.Keys(p.subject.close.Figures)) {
		if value := p.subject.close.Figures[name]; value != 0 || p.subject.change(name) != 0 {
			fmt.Fprintf(w, "    %-30s %12.6g (%+.6g)\n", name, value, p.subject.change(name))
		}
	}
}
