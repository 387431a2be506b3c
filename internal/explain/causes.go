package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// cause is the time that the critical path spent in one way at one place, or on
// like calls, or waiting for one resource.
type cause struct {
	key   causeKey      // of the stack with the most time
	kind  stack.Kind    // likewise
	stack report.Stack  // that stack
	site  *report.Frame // the application's frame in it; may be nil
	total time.Duration

	call     *evidence.Call
	resource *evidence.ResourceWait
	byCall   map[time.Duration]time.Duration // by the start of each call

	parts  []part
	handed []handedWait

	// What the search for holders found besides.
	listed []*holder // all that are on record
	served bool      // whoever ended the wait may have been working for the request
}

// part is a stretch in which a cause was waited for.
type part struct {
	evidence.Range
	traced, syscall bool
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
	type identity struct {
		causeKey
		call     *evidence.Call
		resource *evidence.ResourceWait
	}
	type stackOf struct {
		*cause
		readingKey
	}
	byID, byKey, byStack, heaviest := map[identity]*cause{}, map[causeKey]*cause{}, map[stackOf]time.Duration{}, map[*cause]time.Duration{}
	add := func(iv report.Interval, rec record) {
		key := b.keyOf(iv)
		id := identity{call: rec.call, resource: rec.resource}
		if last := byKey[key]; id == (identity{}) && last != nil && last.call != nil && last.call.Count > len(last.call.Spans) {
			id.call = last.call // one of the calls past the cap on their times
		} else if id == (identity{}) {
			id.causeKey = key
		}
		c := byID[id]
		if c == nil {
			c = &cause{call: id.call, resource: id.resource, byCall: map[time.Duration]time.Duration{}}
			byID[id], causes = c, append(causes, c)
		}
		c.total, byKey[key] = c.total+iv.Duration(), c
		if iv.State == report.Blocked || iv.State == report.Syscall {
			c.parts = append(c.parts, part{rangeOf(iv), iv.Source == report.Exact || iv.Source == report.Sampled, iv.State == report.Syscall})
		}
		if b.spent[key] += iv.Duration(); rec.call != nil {
			c.byCall[rec.began] += iv.Duration()
		}
		own, weight := stackOf{c, readingKey{stack.KeyOf(iv.Stack), iv.State}}, iv.Duration()
		if iv.State == report.Unobserved {
			weight = 1 // any real stack says more
		}
		if byStack[own] += weight; byStack[own] > heaviest[c] {
			heaviest[c], c.key, c.kind, c.stack, c.site = byStack[own], key, key.kind, iv.Stack, b.read(iv.Stack, iv.State).site
		}
	}
	records := b.readRecords()
	for _, iv := range p.intervals {
		b.divide(iv, &records, add)
	}
	for _, w := range p.handed {
		if c := byID[identity{causeKey: b.keyOf(w.part)}]; c != nil {
			c.handed = append(c.handed, w)
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int { return cmp.Compare(b.total, a.total) })
	return causes
}

// covers reports whether the cause was being waited for at an instant.
func (c *cause) covers(at time.Duration) bool {
	return len(overlapping(c.parts, evidence.Range{From: at, To: at + 1}, func(p part) evidence.Range { return p.Range })) > 0
}

// describe returns the cause in words, without figures.
func (c *cause) describe() string { return c.words(false) }

func (c *cause) words(counted bool) string {
	text := string(c.kind)
	switch {
	case c.resource != nil:
		if text = "waiting for " + cmp.Or(c.resource.Noun, c.resource.Resource); c.call != nil {
			text += " in " + shortStatement(c.call.What, longestStatement/2) + ","
		}
	case c.call != nil:
		// One long call among many short ones is told as one.
		n, longest := len(c.byCall), time.Duration(0)
		for _, d := range c.byCall { // empty if all its time is from calls past the cap
			longest = max(longest, d)
		}
		if n >= len(c.call.Spans)*9/10 || c.call.Longest < c.call.Total/4 {
			n = c.call.Count
		}
		many := n > 1 && longest < c.total*9/10
		if !counted {
			n = 0
		}
		text = describeCall(c.call, many, n)
	default:
		if i := slices.IndexFunc(c.stack, func(f *report.Frame) bool {
			return f.Module != "" && f.Func != "" && !strings.HasPrefix(f.Func, "_cgo_")
		}); i >= 0 {
			text += " (" + c.stack[i].Func + ")"
		}
	}
	return strings.TrimSuffix(text+at(c.site), ",")
}

// waitsFor names what requests wait for alike, wherever they do.
func (c *cause) waitsFor() string {
	switch {
	case c.resource != nil && c.resource.Noun != "":
		return c.resource.Noun + " of " + c.resource.Resource
	case c.resource != nil:
		return c.resource.Resource
	case c.call != nil:
		return c.call.Target
	case c.kind == stack.Collector:
		return "the garbage collector"
	case c.kind == stack.SQLPool || c.kind == stack.Pool || c.kind == stack.CPUWait:
		return strings.TrimPrefix(string(c.kind), "waiting for ")
	}
	return ""
}
