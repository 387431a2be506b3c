package textfmt

import (
	"cmp"
	"fmt"
	"maps"
	"path"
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
	// A holder's stack shows this many callers of the application's frame.
	ownCallers = 2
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
		if i >= maxStacks || i > 0 && s.Value < total/200 {
			// The verdict's line may be the sum of many light stacks: the heaviest of them stands in.
			j := slices.IndexFunc(samples, p.atVerdict)
			if j < i {
				p.line("")
				p.line("  … and %s (%s) in %s", p.amount(left), document.Percent(left, total), document.Plural(len(samples)-i, "lighter stack"))
				return
			}
			samples[i], samples[j] = samples[j], samples[i]
			s = samples[i]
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

// atVerdict reports whether a sample is at a line that the verdict names.
func (p *page) atVerdict(s report.Sample) bool {
	i := p.app.Place(s.Stack)
	return i >= 0 && mentions(p.verdict, path.Base(document.Place(s.Stack[i])))
}

// stackAfter writes a stack without the callers that an earlier one showed.
func (p *page) stackAfter(earlier []report.Sample, stack report.Stack) {
	like, shared := mostAlike(earlier, stack)
	if i := slices.Index(p.telling(stack)[:shared], true); i >= 0 {
		shared = i
	}
	p.frames(stack, shared)
	if shared > 0 {
		p.line("      … %s as in #%d", document.Plural(shared, "caller"), like+1)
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

// telling marks the frames that are never left out: the application's innermost,
// the one that it called, and those that the verdict names.
func (p *page) telling(frames report.Stack) []bool {
	own := p.app.Place(frames)
	marks := make([]bool, len(frames))
	seen := map[report.Frame]bool{} // a recursion is named once
	for i, f := range slices.Backward(frames) {
		named := f.Line > 0 && mentions(p.verdict, path.Base(document.Place(f))) || mentions(p.verdict, document.ShortName(f))
		marks[i] = own >= 0 && (i == own || i == own+1) || named && !seen[*f]
		seen[*f] = true
	}
	return marks
}

// mentions reports whether name is a whole word of text.
func mentions(text, name string) bool {
	return slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		word = strings.TrimRight(word, ",;:.")
		return word == name || word == "("+name || word == name+")" || word == "("+name+")"
	})
}

// stack writes a holder's stack, without the plumbing that led to the application's code.
func (p *page) stack(frames report.Stack) {
	from := min(slices.Index(p.telling(frames), true), p.app.Place(frames)-ownCallers)
	if from < ownCallers {
		from = 0
	}
	p.frames(frames, from)
	if from > 0 {
		p.line("      … %s", document.Plural(from, "caller"))
	}
}

// frames writes a stack from its tip out to the frame at from.
func (p *page) frames(frames report.Stack, from int) {
	shown := p.telling(frames)
	width := 0
	for i := from; i < len(frames); i++ {
		shown[i] = shown[i] || len(frames)-from <= tipFrames+rootFrames+1 || i < from+rootFrames || i >= len(frames)-tipFrames
		if n := len(frameName(frames[i])); shown[i] && n <= maxNameColumn {
			width = max(width, n)
		}
	}
	elided := 0
	for i, f := range slices.Backward(frames[from:]) {
		if !shown[from+i] {
			elided++
			continue
		}
		if elided > 0 {
			p.line("      … %s", document.Plural(elided, "frame"))
			elided = 0
		}
		p.line("      %-*s  %s", width, frameName(f), document.Place(f))
	}
}

// frameName leaves out a package's folders where the file's path shows them.
func frameName(f *report.Frame) string {
	if f.File == "" {
		return document.FrameName(f)
	}
	return document.ShortName(f)
}
