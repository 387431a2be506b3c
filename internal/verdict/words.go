package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// holder says who caused the wait of c, if the timeline knows.
func holder(blames []report.Blame, c *cause) string {
	i := slices.IndexFunc(blames, func(b report.Blame) bool {
		key, site := identify(b.Wait, report.Blocked)
		return key.kind == c.kind && (site == nil || c.site == nil || site.File == c.site.File && site.Line == c.site.Line)
	})
	if i < 0 {
		return ""
	}
	b := blames[i]
	text := fmt.Sprintf("; held by goroutine %d", b.Goroutine)
	if c.kind.ForGoroutines() {
		text = fmt.Sprintf("; held up by goroutine %d", b.Goroutine)
	}
	if b.RequestID != "" {
		text += fmt.Sprintf(" of request %s %s", b.RequestName, b.RequestID)
	}
	frames := b.Doing
	if len(frames) == 0 {
		frames = b.Released
	}
	if calls := applicationCalls(frames); calls != "" {
		text += " in " + calls
	}
	if len(b.Doing) > 0 {
		// A blame has no state, and a stack that matches no wait is a running one.
		doing := stack.Classify(b.Doing, report.Blocked)
		if doing == stack.UnknownWait {
			doing = "busy"
		}
		text += ", " + string(doing)
		if i := stack.Application(b.Doing); i >= 0 {
			text += " at " + place(b.Doing[i])
		}
	}
	return text
}

// applicationCalls returns the outermost and innermost of the application's functions.
func applicationCalls(frames report.Stack) string {
	var names []string
	nearest := stack.Application(frames)
	for i, f := range frames {
		if !stack.IsLibrary(f) || i == nearest {
			names = append(names, function(f))
		}
	}
	if names = slices.Compact(names); len(names) > 4 {
		names = slices.Replace(names, 2, len(names)-2, "…")
	}
	return strings.Join(names, " → ")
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
