package web

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/web/when"
)

// params reads a query string. An empty value, as a form sends, counts as
// absent. The first bad one is kept in err.
type params struct {
	values url.Values
	now    time.Time
	err    error
}

func newParams(query string, now time.Time) *params {
	p := &params{now: now}
	var err error
	if p.values, err = url.ParseQuery(query); err != nil {
		p.err = &problem{status: http.StatusBadRequest, text: "Bad query string: " + err.Error() + "."}
		for pair := range strings.SplitSeq(query, "&") {
			if _, err := url.ParseQuery(pair); err != nil {
				name, value, _ := strings.Cut(pair, "=")
				p.err = badParam(name[:min(len(name), maxEcho)], value, err.Error())
				break
			}
		}
	}
	return p
}

func (p *params) reject(name, why string) {
	if p.err == nil {
		p.err = badParam(name, p.values.Get(name), why)
	}
}

func (p *params) text(name string) string { return strings.TrimSpace(p.values.Get(name)) }

// key returns a group's key as it was sent, or nil. The empty key is a group too.
func (p *params) key(name string) *string {
	if !p.values.Has(name) {
		return nil
	}
	return new(p.values.Get(name))
}

// choice returns one of the options; the first is the default.
func (p *params) choice(name string, options ...string) string {
	v := strings.ToLower(p.text(name))
	if slices.Contains(options, v) {
		return v
	}
	if v != "" {
		p.reject(name, "want one of "+strings.Join(options, ", "))
	}
	return options[0]
}

func (p *params) number(name string, absent, least, most int) int {
	if p.text(name) == "" {
		return absent
	}
	n, err := strconv.Atoi(p.text(name))
	if err != nil || n < least || n > most {
		p.reject(name, fmt.Sprintf("want a whole number from %d to %d", least, most))
	}
	return n
}

func (p *params) duration(name string) time.Duration {
	if p.text(name) == "" {
		return 0
	}
	d, err := when.Duration(p.text(name))
	if err != nil {
		p.reject(name, err.Error())
	}
	return d
}

// pattern compiles at first use, which most hosts never reach.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// spacedZone is an RFC 3339 time whose "+" was not escaped, and so arrived as a space.
var spacedZone = pattern(`([Tt][\d:.]+) (\d\d:\d\d)$`)

func (p *params) time(name string) time.Time {
	if p.text(name) == "" {
		return time.Time{}
	}
	t, err := when.Parse(spacedZone().ReplaceAllString(p.text(name), "$1+$2"), p.now)
	if err != nil {
		p.reject(name, err.Error())
	}
	return t
}

// filter reads the filters that lists and groups share. groupParam names the group's.
func (p *params) filter(groupParam string) store.Filter {
	f := store.Filter{
		Group:   p.key(groupParam),
		Service: p.text("service"), Instance: p.text("instance"), Build: p.text("build"),
		From: p.time("from"), To: p.time("to"),
	}
	if !f.To.IsZero() && f.From.After(f.To) {
		p.reject("from", "it is later than the parameter to")
	}
	return f
}

var idPattern = pattern(`^(?:0x)?([0-9a-f]{16}|[0-9a-f]{32})$` +
	`|^(?:traceparent["']?\s*[:=]\s*["']?)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?$` +
	`|^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// ParseID returns the request id or trace id in text that was pasted from a
// log or a tracing tool: bare, quoted, as a traceparent, or spelt as a UUID.
func ParseID(text string) (id string, ok bool) {
	m := idPattern().FindStringSubmatch(strings.ToLower(strings.Trim(text, " \t\r\n\"'")))
	if m == nil {
		return "", false
	}
	return m[1] + m[2] + strings.ReplaceAll(m[3], "-", ""), true
}
