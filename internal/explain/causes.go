package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// cause is the time that the critical path spent in one way at one place.
type cause struct {
	kind  stack.Kind
	stack report.Stack  // the one with the most time
	site  *report.Frame // the application's frame in it; may be nil
	total time.Duration

	intervals []report.Interval
	handed    []handedWait
}

type causeKey struct {
	kind     stack.Kind
	function string
	line     int
}

// keyOf returns what an interval is added up under. A wait is at a line, but
// samples of computing fall on many, and a want of CPU strikes anywhere.
func (b *builder) keyOf(iv report.Interval) causeKey {
	r := b.read(iv.Stack, iv.State)
	switch {
	case r.site == nil || iv.State == report.Runnable || iv.State == report.GC:
		return causeKey{kind: r.kind}
	case iv.State == report.Running:
		return causeKey{r.kind, r.site.Func, 0}
	}
	return causeKey{r.kind, r.site.Func, r.site.Line}
}

// causesOf returns the causes, the largest first.
func (b *builder) causesOf(p *criticalPath) (causes []*cause) {
	byKey, byStack := map[causeKey]*cause{}, map[readingKey]time.Duration{}
	heaviest := map[*cause]time.Duration{}
	for _, iv := range p.intervals {
		key, own := b.keyOf(iv), readingKey{stack.KeyOf(iv.Stack), iv.State}
		c := byKey[key]
		if c == nil {
			c = &cause{kind: key.kind}
			byKey[key], causes = c, append(causes, c)
		}
		c.total, c.intervals = c.total+iv.Duration(), append(c.intervals, iv)
		if byStack[own] += iv.Duration(); byStack[own] > heaviest[c] {
			heaviest[c], c.stack, c.site = byStack[own], iv.Stack, b.read(iv.Stack, iv.State).site
		}
	}
	for _, w := range p.handed {
		if c := byKey[b.keyOf(w.part)]; c != nil { // or else it was all a stall
			c.handed = append(c.handed, w)
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int { return cmp.Compare(b.total, a.total) })
	return causes
}

// describe returns the cause in words.
func (c *cause) describe() string {
	text := string(c.kind)
	if i := slices.IndexFunc(c.stack, func(f *report.Frame) bool {
		return f.Module != "" && f.Func != "" && !strings.HasPrefix(f.Func, "_cgo_")
	}); i >= 0 {
		text += " (" + c.stack[i].Func + ")"
	}
	return strings.TrimSuffix(text+at(c.site), ",")
}

// separateWaits returns the lengths of the cause's waits, as far as the trace has
// them. A read from a socket is system calls around a wait, so of those two
// states only the one with more time counts.
func (c *cause) separateWaits() (waits []time.Duration) {
	byState := map[report.State]time.Duration{}
	for _, iv := range c.intervals {
		byState[iv.State] += iv.Duration()
	}
	state, end := report.Blocked, time.Duration(-1)
	if byState[report.Syscall] > byState[report.Blocked] {
		state = report.Syscall
	}
	for _, iv := range c.intervals {
		if iv.State != state || iv.Source != report.Exact && iv.Source != report.Sampled {
			continue
		}
		if iv.Start != end {
			waits = append(waits, 0)
		}
		waits[len(waits)-1], end = waits[len(waits)-1]+iv.Duration(), iv.End
	}
	return waits
}

// countWaits tells one long wait from many short ones.
func (c *cause) countWaits() string {
	waits := c.separateWaits()
	if len(waits) == 0 {
		return ""
	}
	var counted, sampled time.Duration
	for _, d := range waits {
		counted += d
	}
	for _, iv := range c.intervals {
		if iv.Source == report.Tick || iv.Source == report.Inferred {
			sampled += iv.Duration()
		}
	}
	// A call often waits briefly for something else, such as a connection, as well.
	longest := slices.Max(waits)
	if longest >= counted/20*19 {
		switch {
		case longest >= c.total/4*3:
			return ", in one wait"
		case longest >= c.total/3:
			return ", with one wait of at least " + duration(longest)
		}
		return ""
	}
	text := fmt.Sprintf(", in %d waits", len(waits))
	if sampled > c.total/100 {
		text = fmt.Sprintf(", in at least %d waits", len(waits))
	}
	if mean := counted / time.Duration(len(waits)); longest-mean < max(mean/2, counted/20) {
		return text + " of about " + duration(mean)
	}
	return text + ", one of them " + duration(longest)
}

// MainCause returns, from the handler's samples alone and at next to no cost, what
// its report's cause is likely to be.
func MainCause(o *evidence.Observation) string {
	var main *evidence.Goroutine
	var most time.Duration
	totals := map[readingKey]time.Duration{}
	for _, s := range o.Samples {
		if g, _ := split(s); g != nil {
			key := readingKey{state: g.State}
			if g.State == report.Blocked || g.State == report.Syscall {
				key.stack = stack.KeyOf(g.Stack)
			}
			if totals[key] += s.Intersect(o.Range()).Duration(); totals[key] > most {
				main, most = g, totals[key]
			}
		}
	}
	if main == nil {
		return string(stack.Unobserved)
	}
	app := stack.App(o.AppPackages)
	c := cause{kind: app.Classify(main.Stack, main.State)}
	if i := app.Place(main.Stack); i >= 0 && (main.State == report.Blocked || main.State == report.Syscall) {
		c.site = main.Stack[i]
	}
	return c.describe()
}
