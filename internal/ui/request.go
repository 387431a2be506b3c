package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Blame is a [report.Blame] with the application's frames picked out. Each may be nil.
type Blame struct {
	report.Blame
	WaitKind                    stack.Kind
	WaitAt, DoingAt, ReleasedAt *report.Frame
	DoingIn                     *report.Frame // what DoingAt had called
}

// Blames returns who caused the request's waits.
func (p *Profile) Blames() []Blame {
	var blames []Blame
	for _, b := range p.Report.Blames {
		blame := Blame{
			Blame: b, WaitKind: stack.Classify(b.Wait, report.Blocked),
			WaitAt: nearest(b.Wait), DoingAt: nearest(b.Doing), ReleasedAt: nearest(b.Released),
		}
		if i := stack.Application(b.Doing); i >= 0 && i+1 < len(b.Doing) {
			blame.DoingIn = b.Doing[i+1]
		}
		blames = append(blames, blame)
	}
	return blames
}

// Route returns the request's method and route. A ServeMux pattern may hold both.
func (p *Profile) Route() string {
	r := p.Report
	return strings.TrimSpace(r.Method + " " + strings.TrimPrefix(r.Route, r.Method+" "))
}

// TraceFleet returns where the requests of this one's trace ran.
func (p *Profile) TraceFleet() Fleet {
	return fleetOf(append(slices.Clone(p.Related), p.Report.Summary))
}

// Fact is a named value in words.
type Fact struct{ Name, Value string }

// Coverage returns how much of the request each kind of evidence covers.
func (p *Profile) Coverage() []Fact {
	r := p.Report
	covered := map[report.Source]time.Duration{}
	for _, iv := range r.Critical {
		covered[iv.Source] += iv.Duration()
	}
	var facts []Fact
	for _, s := range []struct {
		source report.Source
		name   string
	}{
		{report.Exact, "Exact"},
		{report.Sampled, "Exact times, sampled stacks"},
		{report.Tick, "Sampled"},
		{report.Inferred, "Inferred from samples"},
		{report.NoSource, "Not observed"},
	} {
		if d := covered[s.source]; d > 0 {
			facts = append(facts, Fact{s.name, document.Duration(d) + " (" + document.Percent(int64(d), int64(r.Duration)) + ")"})
		}
	}
	if r.Ticks > 0 {
		facts = append(facts, Fact{"Samples", fmt.Sprintf("%d, each standing for about %s", r.Ticks, document.Duration(r.TickGap))})
	}
	return facts
}

// Process returns what the whole process was doing. A zero is left out, since
// it may mean that nothing was observed.
func (p *Profile) Process() []Fact {
	process := p.Report.Process
	var facts []Fact
	duration := func(name string, d time.Duration) {
		if d > 0 {
			facts = append(facts, Fact{name, document.Duration(d)})
		}
	}
	count := func(name string, n int) {
		if n > 0 {
			facts = append(facts, Fact{name, strconv.Itoa(n)})
		}
	}
	duration("Process stalled", process.Stalled)
	duration("Throttled by its CPU quota", process.Throttled)
	count("Other slow requests at once", process.OtherSlow)
	count("GC cycles", process.GCCycles)
	duration("GC pauses", process.GCPause)
	duration("GC assists, all goroutines", process.GCAssist)
	duration("Wait for a CPU, p99", process.SchedDelay)
	count("Goroutines", process.Goroutines)
	return facts
}
