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
	WaitKind                             stack.Kind
	WaitAt, TakenAt, DoingAt, ReleasedAt *report.Frame
	DoingIn                              *report.Frame // what DoingAt had called
	// MayHaveProfile is false for a request that had ended before anyone blamed it.
	MayHaveProfile bool
}

// Blames returns who caused the request's waits.
func (p *Profile) Blames() []Blame {
	var blames []Blame
	for _, b := range p.Report.Blames {
		blame := Blame{
			Blame: b, WaitKind: p.App.Classify(b.Wait, report.Blocked),
			WaitAt: p.nearest(b.Wait), TakenAt: p.nearest(b.Taken), DoingAt: p.nearest(b.Doing), ReleasedAt: p.nearest(b.Released),
			MayHaveProfile: b.RequestID != "" && (b.Ended == 0 || b.RequestID == p.Report.CulpritID),
		}
		if i := p.App.Place(b.Doing); i >= 0 && i+1 < len(b.Doing) {
			blame.DoingIn = b.Doing[i+1]
		}
		blames = append(blames, blame)
	}
	return blames
}

// MainHolders returns how many of the blames are shown unfolded. In a full pool,
// most holders are victims who had their short turn.
func (p *Profile) MainHolders() int {
	blames := first(p.Report.Blames, 3)
	if i := slices.IndexFunc(blames, func(b report.Blame) bool { return b.Held < blames[0].Held/10 }); i >= 0 {
		return i
	}
	return len(blames)
}

// Call is a row of the table of calls.
type Call struct {
	Call    *report.Call // nil for the calls that were not recorded
	Link    string       // where the callee says that its profile is
	Callees []document.Callee
}

// Calls returns the request's calls, with the requests that served them.
func (p *Profile) Calls() []Call {
	var calls []Call
	for i, c := range p.Report.Calls {
		calls = append(calls, Call{&p.Report.Calls[i], c.Profile, p.CalleesOf(&p.Report.Calls[i])})
	}
	if callees := p.CalleesOf(nil); len(callees) > 0 {
		calls = append(calls, Call{Callees: callees})
	}
	return calls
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
type Fact struct{ Name, Value, Meaning string }

// Coverage returns how much of the request each source covers.
func (p *Profile) Coverage() []Fact {
	r := p.Report
	covered := map[report.Source]time.Duration{}
	for _, iv := range r.Critical {
		covered[iv.Source] += iv.Duration()
	}
	var facts []Fact
	for _, s := range []struct {
		source        report.Source
		name, meaning string
	}{
		{report.Exact, "Exact", "from the recorder: Go's flight recorder"},
		{report.Sampled, "Exact times, sampled stacks", "times from the recorder, stacks from the nearest sample"},
		{report.Tick, "Sampled", "the nearest sample stands for it"},
		{report.Inferred, "Inferred", "a wait, shared among the goroutines that it may have been for"},
		{report.NoSource, "Not observed", "no source saw it"},
	} {
		if d := covered[s.source]; d > 0 {
			facts = append(facts, Fact{s.name, document.Duration(d) + " (" + document.Percent(int64(d), int64(r.Duration)) + ")", s.meaning})
		}
	}
	if r.Ticks > 0 {
		facts = append(facts, Fact{"Samples", fmt.Sprintf("%d, each standing for about %s", r.Ticks, document.Duration(r.TickGap)), "a sample is one look at the request's stacks"})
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
			facts = append(facts, Fact{Name: name, Value: document.Duration(d)})
		}
	}
	count := func(name string, n int) {
		if n > 0 {
			facts = append(facts, Fact{Name: name, Value: strconv.Itoa(n)})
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
