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
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/internal/web/when"
)

// params reads a query string. An empty value, as a form sends, counts as
// absent. The first bad one is kept in err.
type params struct {
	values url.Values
	now    time.Time
	err    error
	// On a page, a bad filter is no error: it moves from values to mistakes.
	mistakes map[string]ui.Mistake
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

// rejectFilter is reject for a parameter that has a field in the form of filters.
func (p *params) rejectFilter(name, why string) {
	if p.mistakes == nil {
		p.reject(name, why)
		return
	}
	p.mistakes[name] = ui.Mistake{Typed: p.values.Get(name), Why: why}
	p.values.Del(name)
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
		p.rejectFilter(name, err.Error())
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
		p.rejectFilter(name, err.Error())
	}
	return t
}

// filter reads the filters that lists and groups share. groupParam names the group's.
func (p *params) filter(groupParam string) store.Filter {
	f := p.origin()
	f.Group, f.From, f.To = p.key(groupParam), p.time("from"), p.time("to")
	if !f.To.IsZero() && f.From.After(f.To) {
		p.rejectFilter("from", "it is later than \"to\", the end of the range")
		f.From = time.Time{}
	}
	return f
}

func (p *params) origin() store.Filter {
	return store.Filter{Service: p.text("service"), Instance: p.text("instance"), Build: p.text("build")}
}

// selection reads which requests are wanted.
func (p *params) selection() store.Query {
	return store.Query{Filter: p.filter("group"), Min: p.duration("min"), Search: p.text("q"), Route: p.text("route")}
}

// query reads a selection, and which page of it is wanted.
func (p *params) query(defaultLimit int) store.Query {
	q := p.selection()
	q.Limit, q.Cursor = p.number("limit", defaultLimit, 1, maxLimit), p.text("cursor")
	return q
}
