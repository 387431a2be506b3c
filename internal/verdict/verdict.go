// Package verdict says in one line where a request's time went.
package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Judge sets the report's Verdict, Cause and ClientSlow.
func Judge(r *report.Report) {
	causes := tally(r.Critical)
	if len(causes) == 0 {
		return
	}
	top := causes[0]
	var line strings.Builder
	fmt.Fprintf(&line, "%s of %s %s%s", duration(top.total), duration(r.Duration), top.describe(), top.count(top.total))
	if top.kind == stack.Unobserved && len(causes) == 1 {
		line.WriteString(": no sample saw its handler")
	}
	line.WriteString(holder(r.Blames, top))
	if len(causes) > 1 && (top.total < r.Duration/2 || top.kind == stack.Unobserved || top.kind == stack.Stalled) {
		fmt.Fprintf(&line, "; %s %s", duration(causes[1].total), causes[1].describe())
	}
	if throttled := r.Process.Throttled; throttled >= r.Duration/10 && throttled > 0 {
		line.WriteString("; the cgroup's CPU quota was throttling the process")
	}
	r.Verdict, r.Cause = line.String(), top.describe()
	if top.kind == stack.Computing && top.site != nil {
		r.Cause = fmt.Sprintf("%s in %s", top.kind, function(top.site)) // the hottest line varies
	}

	var client time.Duration
	for _, c := range causes {
		if c.kind == stack.SlowUpload || c.kind == stack.SlowReader {
			client += c.total
		}
	}
	r.ClientSlow = client > r.Duration/2
}

// cause is the time spent in one way at one place.
type cause struct {
	kind   stack.Kind
	site   *report.Frame // the application's frame with the most time; may be nil
	native string        // the native function that it called

	total time.Duration
	waitCount
	bySite map[*report.Frame]time.Duration
}

type causeKey struct {
	kind     stack.Kind
	function string
	line     int
}

// identify returns what an interval is added up under, and its application frame.
func identify(frames report.Stack, state report.State) (causeKey, *report.Frame) {
	key := causeKey{kind: stack.Classify(frames, state)}
	i := stack.Application(frames)
	if i < 0 {
		return key, nil
	}
	key.function = frames[i].Func
	if state == report.Blocked || state == report.Syscall {
		key.line = frames[i].Line
	}
	return key, frames[i]
}

// tally returns the causes, the largest first.
func tally(intervals []report.Interval) []*cause {
	type stackID struct {
		first **report.Frame
		depth int
		state report.State
	}
	type identity struct {
		*cause
		site *report.Frame
	}
	var (
		causes   []*cause
		byKey    = map[causeKey]*cause{}
		byStack  = map[stackID]identity{} // intervals mostly share their stacks
		previous *cause
	)
	for _, iv := range intervals {
		id := stackID{&iv.Stack[0], len(iv.Stack), iv.State}
		c, ok := byStack[id]
		if !ok {
			key, site := identify(iv.Stack, iv.State)
			if byKey[key] == nil {
				byKey[key] = &cause{kind: key.kind, native: nativeEntry(iv.Stack), bySite: map[*report.Frame]time.Duration{}}
				causes = append(causes, byKey[key])
			}
			c = identity{byKey[key], site}
			byStack[id] = c
		}
		c.total += iv.Duration()
		if c.bySite[c.site] += iv.Duration(); c.bySite[c.site] >= c.bySite[c.cause.site] {
			c.cause.site = c.site
		}
		if (iv.State == report.Blocked || iv.State == report.Syscall) && (iv.Source == report.Exact || iv.Source == report.Sampled) {
			c.addWait(iv, c.cause == previous)
			previous = c.cause
		} else if c.cause != previous && iv.State != report.Stalled {
			previous = nil
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int { return cmp.Compare(b.total, a.total) })
	return causes
}

func nativeEntry(frames report.Stack) string {
	for _, f := range frames {
		if f.Module != "" && f.Func != "" && !strings.HasPrefix(f.Func, "_cgo_") {
			return f.Func
		}
	}
	return ""
}

func (c *cause) describe() string {
	text := string(c.kind)
	if c.native != "" {
		text += " (" + c.native + ")"
	}
	if c.site != nil {
		text += fmt.Sprintf(" at %s (%s)", place(c.site), function(c.site))
	}
	return text
}
