package ui

import (
	"fmt"
	"html/template"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"duration": document.Duration,
		"percent":  document.Percent,
		"comma":    humanize.Comma,
		"plural":   func(n int, noun string) string { return Plural(int64(n), noun) },
		"clip":     func(s string) string { return safe.Clip(s, 300) },
		"stamp":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"rfc3339":  func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) },
		"list":     func(items ...string) []string { return items },
		"lower":    strings.ToLower,
		"key":      groupName,
		"short":    shortName,
		"place":    place,
		"failed":   failed,
	}
}

// Plural returns "1 request" or "1,200 requests".
func Plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// Clock returns a time in UTC, with its date unless that is today's.
func (c *Chrome) Clock(t time.Time) string {
	if t.UTC().Truncate(24 * time.Hour).Equal(c.Now.UTC().Truncate(24 * time.Hour)) {
		return t.UTC().Format(time.TimeOnly)
	}
	return t.UTC().Format("Jan 2 15:04:05")
}

// Ago returns how long before the page a time was.
func (c *Chrome) Ago(t time.Time) string {
	return humanize.RelTime(t, c.Now, "ago", "from now")
}

func groupName(key string) string {
	if strings.TrimSpace(key) == "" {
		return strconv.Quote(key)
	}
	return safe.Clip(key, 300)
}

// shortName returns a function's name with only the last element of its package's path.
func shortName(f *report.Frame) string {
	name := document.FrameName(f)
	pkg, rest := stack.Split(name)
	if !strings.Contains(pkg, "/") || f.Module != "" || strings.ContainsAny(pkg, " <") {
		return name
	}
	last := path.Base(pkg)
	if len(last) > 1 && last[0] == 'v' && strings.Trim(last[1:], "0123456789") == "" {
		last = path.Base(path.Dir(pkg)) // a major version says nothing
	}
	return last + "." + rest
}

// place returns "orders.go:88", or as much of it as is known.
func place(f *report.Frame) string {
	switch {
	case f.File == "":
		return ""
	case f.Line == 0:
		return path.Base(f.File)
	}
	return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
}

// failed reports whether an HTTP, gRPC or job status is a failure of the server.
func failed(status string) bool {
	if code, err := strconv.Atoi(status); err == nil {
		return code >= 500
	}
	return status != "" && !strings.EqualFold(status, "ok")
}
