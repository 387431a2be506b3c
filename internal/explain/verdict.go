package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const maxBlames = 5

// judge finds the holders, and says in one line where the time went and who is to blame.
func (b *builder) judge(p *criticalPath) {
	rep, causes := b.rep, b.causesOf(p)
	found := map[*cause]holders{}
	var client time.Duration
	for i, c := range causes {
		if c.kind == stack.SlowUpload || c.kind == stack.SlowReader {
			client += c.total
		}
		if i < 2*maxBlames && c.total >= max(time.Millisecond, rep.Duration/50) {
			found[c] = b.findHolders(c)
			b.list(c, found[c])
		}
	}
	rep.ClientSlow = client > rep.Duration/2

	// With every CPU taken, the runtime is also late to notice that other waits are over.
	if i := slices.IndexFunc(causes, func(c *cause) bool { return c.kind == stack.CPUWait }); i > 0 && causes[i].total >= rep.Duration/3 && found[causes[i]].culprit != nil {
		causes[0], causes[i] = causes[i], causes[0]
	}
	top := causes[0]
	rep.Cause, rep.WaitsFor = top.describe(), top.waitsFor()
	rep.Verdict = fmt.Sprintf("%s of %s %s%s%s", duration(top.total), duration(rep.Duration), top.words(true), top.countWaits(), b.inChild(top))
	if clause := b.blameCollector(p, top); clause != "" {
		rep.Verdict += clause
	} else {
		rep.Verdict += b.blame(top, found[top])
	}
	switch {
	case len(causes) == 1 && top.describe() == string(stack.Unobserved):
		rep.Verdict += ": no sample saw its handler"
		b.note("No sample fell within this request: it was too short, or the CPU budget was spent. /status shows the rate achieved.")
	case len(causes) > 1 && (top.total < rep.Duration/2 || top.describe() == string(stack.Unobserved) || top.kind == stack.Stalled):
		rep.Verdict += fmt.Sprintf("; %s %s", duration(causes[1].total), causes[1].words(true))
		if rep.Culprit == "" && found[causes[1]].culprit != nil && causes[1].total >= rep.Duration/4 {
			rep.Verdict += b.blame(causes[1], found[causes[1]])
		}
	}
	if 10*rep.Process.Throttled >= rep.Duration {
		rep.Verdict += "; the cgroup's CPU quota was throttling the process"
	}
	if top.kind == stack.Computing && top.site != nil && top.call == nil {
		rep.Cause = fmt.Sprintf("%s in %s", top.kind, function(top.site)) // the hottest line varies
	} else if top.kind == stack.CPUWait || top.kind == stack.Collector {
		rep.Cause = string(top.kind) // as does the line that they strike at
	}
}

// list puts a cause's holders in the report: all that are on record, or else the culprit.
func (b *builder) list(c *cause, h holders) {
	listed := c.listed
	if listed == nil && h.culprit != nil {
		listed = []*holder{h.culprit}
	} else if h.culprit == nil && !h.turns && c.total >= b.rep.Duration/10 {
		b.noteCandidates(c, h)
	}
	for _, one := range listed[:min(len(listed), 2*maxBlames-len(b.rep.Blames))] {
		blame := one.Blame
		blame.Wait, blame.Waited, blame.Held = c.stack, c.total, min(cmp.Or(one.Held, scaled(c.total, one.share)), c.total)
		if blame.Activity == "" && one.Doing != nil && one.Ended == 0 {
			blame.Activity = b.activity(one.Doing, one.state)
		}
		if one.session != "" {
			blame.Activity = strings.TrimSuffix(one.session+", "+blame.Activity, ", ")
		}
		b.rep.Blames = append(b.rep.Blames, blame)
	}
}

// blame sets the culprit, if there is one, and returns what the verdict says of the holders.
func (b *builder) blame(c *cause, h holders) string {
	if h.turns {
		return b.takingTurns(c, h)
	}
	one := h.culprit
	if one == nil {
		return ""
	}
	probably := ""
	if one.Probable {
		probably = " probably"
	}
	if name := b.name(one); name != "" && (!c.served || one.Taken != nil) {
		b.rep.Culprit, b.rep.CulpritProbable, b.rep.CulpritID = name, one.Probable, one.RequestID
	} else if c.served {
		return ";" + probably + " held up by " + b.describeHolder(one)
	}
	switch {
	case h.deadlock != "":
		return ";" + probably + " a deadlock: " + strings.TrimPrefix(h.deadlock, ", ")
	case c.kind == stack.CPUWait:
		return ";" + probably + " the CPUs are taken by " + b.name(one)
	}
	return ";" + probably + " " + b.heldBy(one, h.units)
}

// blameCollector names the collector if the request was slow for want of CPU time that went to it.
func (b *builder) blameCollector(p *criticalPath, top *cause) string {
	var collecting, wantingCPU time.Duration
	observed := b.rep.Duration
	for _, iv := range p.intervals {
		if iv.State == report.Unobserved {
			observed -= iv.Duration() // the sampler has to help the collector too
		}
		if iv.State == report.GC {
			collecting += iv.Duration()
		}
		if iv.State == report.GC || iv.State == report.Runnable || iv.State == report.Running {
			wantingCPU += iv.Duration()
		}
	}
	rep, m := b.rep, b.Process.Memory
	seen := collecting >= rep.Duration/10
	switch {
	case m.AtLimit && wantingCPU > observed/2 && (m.Collector >= 0.3 || collecting >= rep.Duration/4):
		rep.Culprit, rep.CulpritProbable, rep.WaitsFor = "the garbage collector, at GOMEMLIMIT", !seen, "the garbage collector"
		lead := "; the garbage collector takes"
		if !seen {
			lead = "; probably slowed by the garbage collector, which takes"
		}
		return fmt.Sprintf("%s %.0f%% of the CPU time, since the live heap of %s is at the GOMEMLIMIT of %s", lead, 100*m.Collector, bytes(m.Live), bytes(m.Limit))
	case top.kind == stack.Collector && collecting >= rep.Duration/3:
		rep.Culprit = "the garbage collector"
	}
	return ""
}
