package textfmt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

const (
	maxRows   = 20
	maxStacks = 10
	// A deep stack shows this many frames of each end.
	tipFrames, rootFrames = 24, 6
	// Longer names push their places out of line rather than everyone's.
	maxNameColumn = 48
)

// heaviestFirst returns the keys of sums by size, whatever the sign.
func heaviestFirst(sums map[string]int64) []string {
	size := func(key string) int64 { return max(sums[key], -sums[key]) }
	return slices.SortedFunc(maps.Keys(sums), func(a, b string) int {
		return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(a, b))
	})
}

// breakdown lists the profile's sums by key, if at least least keys are not empty.
func (p *page) breakdown(title string, profile *report.Profile, least int, key func(report.Sample) string) {
	sums := map[string]int64{}
	for _, s := range profile.Samples {
		sums[key(s)] += s.Value
	}
	if _, blank := sums[""]; len(sums) < least || blank && len(sums) == 1 {
		return
	}
	p.heading("%s", title)
	p.shares(sums, profile.Total())
}

func (p *page) shares(sums map[string]int64, total int64) {
	var rows [][]string
	keys := heaviestFirst(sums)
	for _, key := range keys[:min(len(keys), maxRows)] {
		rows = append(rows, []string{p.amount(sums[key]), document.Percent(sums[key], total), cmp.Or(key, "(none)")})
	}
	p.table("rr", rows)
	p.more(len(keys) - len(rows))
}

func (p *page) more(n int) {
	if n > 0 {
		p.line("  … and %d more", n)
	}
}

// byFunction returns each function's own weight, and that with its callees'.
func byFunction(profile *report.Profile) (self, total map[string]int64) {
	self, total = map[string]int64{}, map[string]int64{}
	countedIn := map[string]int{} // the last sample, from 1, so that recursion counts once
	for i, s := range profile.Samples {
		name := report.UnobservedFrame
		if len(s.Stack) == 0 {
			total[name] += s.Value
		}
		for _, f := range s.Stack {
			if name = document.FrameName(f); countedIn[name] != i+1 {
				countedIn[name] = i + 1
				total[name] += s.Value
			}
		}
		self[name] += s.Value
	}
	return self, total
}

func (p *page) functions(profile *report.Profile) {
	self, total := byFunction(profile)
	sum := profile.Total()
	rows := [][]string{{"self", "", "total", "", "function"}}
	names := heaviestFirst(self)
	for _, name := range names[:min(len(names), maxRows)] {
		rows = append(rows, []string{
			p.amount(self[name]), document.Percent(self[name], sum), p.amount(total[name]), document.Percent(total[name], sum), name,
		})
	}
	p.heading("Functions")
	p.table("rrrr", rows)
	p.more(len(names) - maxRows)
}

func (p *page) stacks(title string, profile *report.Profile) {
	total := profile.Total()
	left := total
	p.heading("%s", title)
	samples := slices.SortedStableFunc(slices.Values(profile.Samples), func(a, b report.Sample) int { return cmp.Compare(b.Value, a.Value) })
	for i, s := range samples {
		if i == maxStacks || i > 0 && s.Value < total/200 {
			p.line("")
			p.line("  … and %s (%s) in %s", p.amount(left), document.Percent(left, total), plural(len(samples)-i, "lighter stack"))
			return
		}
		left -= s.Value
		head := []string{fmt.Sprintf("#%d", i+1), p.amount(s.Value), document.Percent(s.Value, total), string(s.State)}
		if s.Phase != "" {
			head = append(head, "in phase "+s.Phase)
		}
		if i > 0 {
			p.line("")
		}
		p.line("  %s", strings.Join(slices.DeleteFunc(head, func(s string) bool { return s == "" }), "  "))
		p.stackAfter(samples[:i], s.Stack)
	}
}

// stackAfter writes a stack without the callers that an earlier one showed.
func (p *page) stackAfter(earlier []report.Sample, stack report.Stack) {
	like, shared := mostAlike(earlier, stack)
	p.stack(stack[shared:])
	if shared > 0 {
		p.line("      … %s as in #%d", plural(shared, "caller"), like+1)
	}
}

// mostAlike returns the sample that shares most callers with stack, if that
// saves lines, and how many.
func mostAlike(samples []report.Sample, stack report.Stack) (index, shared int) {
	for i, s := range samples {
		n := 0
		for n < len(s.Stack) && n < len(stack)-1 && *s.Stack[n] == *stack[n] {
			n++
		}
		if n > max(shared, 1) {
			index, shared = i, n
		}
	}
	return index, shared
}

func (p *page) stack(stack report.Stack) {
	elided := func(i int) bool {
		return len(stack) > tipFrames+rootFrames+1 && i >= rootFrames && i < len(stack)-tipFrames
	}
	width := 0
	for i, f := range stack {
		if n := len(frameName(f)); !elided(i) && n <= maxNameColumn {
			width = max(width, n)
		}
	}
	for i, f := range slices.Backward(stack) {
		if !elided(i) {
			p.line("      %-*s  %s", width, frameName(f), document.Place(f))
		} else if i == rootFrames {
			p.line("      … %d frames", len(stack)-tipFrames-rootFrames)
		}
	}
}

// frameName leaves out a package's folders where the file's path shows them.
func frameName(f *report.Frame) string {
	if f.File == "" {
		return document.FrameName(f)
	}
	return document.ShortName(f)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
