package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// heldBy says who holds a resource of so many units.
func (b *builder) heldBy(h *holder, units int) string {
	switch {
	case units == 2 && h.Units >= units:
		return "both are held by " + b.describeHolder(h)
	case units > 1 && h.Units >= units:
		return fmt.Sprintf("all %d are held by %s", units, b.describeHolder(h))
	case units > 1 && h.Units > 1:
		return fmt.Sprintf("%d of %d are held by %s", h.Units, units, b.describeHolder(h))
	}
	return "held by " + b.describeHolder(h)
}

func (b *builder) describeHolder(h *holder) string {
	text := h.RequestName
	switch {
	case h.session != "":
		text += " (" + h.session + ")"
	case text == "" && (h.many || h.Goroutine == 0):
		text = "goroutines"
	case text == "":
		text = fmt.Sprint("goroutine ", h.Goroutine)
	case !h.many && h.RequestID != "" && h.Resource == "":
		text += " " + h.RequestID
	}
	if h.Resource == "" || h.RequestName == "" { // or else the place where it was taken follows
		text += b.whereabouts(h)
	}
	switch {
	case h.Ended > 0:
		text += ", which ended " + age(h.Ended) + " ago"
	case strings.Contains(h.session, "idle") && h.Activity != "":
		text += ", whose last statement was " + strings.TrimPrefix(h.Activity, "in ")
	case h.Activity != "":
		text += ", which is " + h.Activity
	case h.Doing != nil:
		text += ", which is " + b.activity(h.Doing, h.state)
	}
	if site := b.read(h.Taken, report.Running).site; site != nil && h.Resource != "" && !h.inDatabase {
		text += fmt.Sprintf(", taken at %s (%s)", place(site), function(site))
	}
	return text
}

// whereabouts returns a holder's calls, but for the outer ones that the waiter went through too.
func (b *builder) whereabouts(h *holder) string {
	s := firstOf(h.Doing, h.Taken, h.Released)
	if calls := b.inCalls(s[stack.SharedCalls(s, h.Wait):]); calls != "" {
		return calls
	}
	if f := b.functionOf(h); f != "" {
		return " in " + f
	}
	return ""
}

// takingTurns says that nobody is to blame for a queue, and what its turns are spent on.
func (b *builder) takingTurns(c *cause, h holders) string {
	switch top := h.list[0]; {
	case c.served:
		return ""
	case c.kind == stack.CPUWait && top.RequestName == b.Facts.Name:
		return "; like requests share the CPUs"
	case c.kind == stack.CPUWait:
		return "; the CPUs are all taken"
	case top.Activity != "":
		return "; the requests take turns, each mostly " + top.Activity
	case top.Doing != nil:
		return "; the requests take turns, each mostly " + string(b.read(top.Doing, top.state).kind) + at(b.read(top.Doing, top.state).site)
	}
	return "; the requests take turns"
}

// activity says what a goroutine was doing, and where.
func (b *builder) activity(s report.Stack, state report.State) string {
	r := b.read(s, state)
	text := strings.TrimSuffix(cmp.Or(string(r.kind), "waiting"), ",")
	if r.site != nil {
		text += " at " + place(r.site)
	}
	return text
}

// inChild names the child that a cause is in, where its place alone does not.
func (b *builder) inChild(c *cause) string {
	if calls := b.inCalls(b.childStacks[stack.KeyOf(c.stack)]); strings.Contains(calls, "→") {
		return ", on its goroutine" + calls
	}
	return ""
}

// inCalls returns the outermost and innermost of the application's functions.
func (b *builder) inCalls(s report.Stack) string {
	var names []string
	for _, f := range s {
		if !b.app.IsLibrary(f) || f == b.read(s, report.Blocked).site {
			names = append(names, function(f))
		}
	}
	if named := slices.DeleteFunc(slices.Clone(names), isLiteral); len(named) > 0 {
		names = named
	}
	if names = slices.Compact(names); len(names) > 4 {
		names = slices.Replace(names, 2, len(names)-2, "…")
	} else if len(names) == 0 {
		return ""
	}
	return " in " + strings.Join(names, " → ")
}

// isLiteral reports whether a function has only the compiler's name, which says little.
func isLiteral(name string) bool {
	trimmed := strings.TrimRight(name, ".0123456789")
	return trimmed != name && (strings.HasSuffix(trimmed, ".func") || strings.HasSuffix(trimmed, ".gowrap"))
}

func at(site *report.Frame) string {
	if site == nil {
		return ""
	}
	return fmt.Sprintf(" at %s (%s)", place(site), function(site))
}

func place(f *report.Frame) string { return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line) }

// function returns a function's name without its package's directory.
func function(f *report.Frame) string { return stack.Short(f.Func) }

func duration(d time.Duration) string {
	switch {
	case d >= 999500*time.Microsecond:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1e3)
	case d >= 100*time.Microsecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%d µs", d.Microseconds())
}

func age(d time.Duration) string {
	if d >= 2*time.Minute {
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return duration(d)
}

func bytes(n int64) string { return humanize.IBytes(uint64(n)) }
