package ui

import (
	"fmt"
	"html/template"
	"net/url"
	"path"
	"reflect"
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
		"duration":    document.Duration,
		"percent":     document.Percent,
		"comma":       comma,
		"uncounted":   func() string { return Uncounted },
		"span":        span,
		"culprit":     document.Culprit,
		"plural":      document.Plural[int],
		"holding":     document.Holding,
		"holderFacts": document.HolderFacts,
		"web":         isWebURL,
		"clip":        func(s string) string { return safe.Clip(s, 300) },
		"stamp":       func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"rfc3339":     func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) },
		"list":        func(items ...string) []string { return items },
		"lower":       strings.ToLower,
		"key":         groupName,
		"name":        document.FrameName,
		"short":       shortName,
		"place":       place,
		"failed":      failed,
	}
}

// comma takes any kind of integer, which a template's arguments are not converted to.
func comma(n any) string { return humanize.Comma(reflect.ValueOf(n).Int()) }

// span returns a length of time roughly, in the unit that suits it.
func span(d time.Duration) string {
	switch {
	case d >= 2*time.Hour:
		return fmt.Sprintf("%.1f h", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return document.Duration(max(d.Round(time.Second), time.Second))
}

// Clock returns a time in UTC, with its date unless that is today's.
func (c *Chrome) Clock(t time.Time) string { return clock(t, c.Now) }

func clock(t, today time.Time) string {
	if t.UTC().Truncate(24 * time.Hour).Equal(today.UTC().Truncate(24 * time.Hour)) {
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

// shortName leaves native frames, and the names of other languages, as they are.
func shortName(f *report.Frame) string {
	name := document.FrameName(f)
	if pkg, _ := stack.Split(name); f.Module != "" || strings.ContainsAny(pkg, " <") {
		return name
	}
	return document.ShortName(f)
}

// isWebURL reports whether a peer's text may be offered as a link.
func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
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
