package explain

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// heldBy says who caused the wait of c.
func (b *builder) heldBy(c *cause, blame report.Blame) string {
	text := fmt.Sprintf("; held by goroutine %d", blame.Goroutine)
	if !c.kind.ForHolder() {
		text = fmt.Sprintf("; held up by goroutine %d", blame.Goroutine)
	}
	if blame.RequestID != "" {
		text += fmt.Sprintf(" of request %s %s", blame.RequestName, blame.RequestID)
	}
	if len(blame.Doing) == 0 {
		return text + b.inCalls(blame.Released)
	}
	// A blame has no state, and a stack that matches no wait is a running one.
	doing := b.read(blame.Doing, report.Blocked)
	if doing.kind == stack.UnknownWait {
		doing.kind = "busy"
	}
	if text += b.inCalls(blame.Doing) + ", " + string(doing.kind); doing.site != nil {
		text += " at " + place(doing.site)
	}
	return text
}

// inCalls returns the outermost and innermost of the application's functions.
func (b *builder) inCalls(s report.Stack) string {
	var names []string
	for _, f := range s {
		if !b.app.IsLibrary(f) || f == b.read(s, report.Blocked).site {
			names = append(names, function(f))
		}
	}
	if names = slices.Compact(names); len(names) > 4 {
		names = slices.Replace(names, 2, len(names)-2, "…")
	} else if len(names) == 0 {
		return ""
	}
	return " in " + strings.Join(names, " → ")
}

func at(site *report.Frame) string {
	if site == nil {
		return ""
	}
	return fmt.Sprintf(" at %s (%s)", place(site), function(site))
}

func place(f *report.Frame) string { return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line) }

// function returns a function's name without its package's directory.
func function(f *report.Frame) string {
	pkg, rest := stack.Split(f.Func)
	if pkg == "" {
		return rest
	}
	return path.Base(pkg) + "." + rest
}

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
