package web

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/store"
)

// The limits of [findIDs].
const (
	maxPasted = 64 << 10
	maxIDs    = 6
)

const (
	hex16       = `[0-9a-f]{16}`
	hex32       = `[0-9a-f]{32}`
	anyID       = `(?:0x)?(` + hex32 + `|` + hex16 + `|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b`
	traceparent = `\b[0-9a-f]{2}-(` + hex32 + `)-` + hex16 + `-[0-9a-f]{2}\b`
	// What comes between a key and its value in logfmt, JSON, JSON within JSON, or prose.
	assigned = `[\s"'\\:=>\[(]{1,8}`
)

var (
	colourCode = pattern(`\x1b?\[[0-9;]+m`)
	// namedIDs are ids that the text around them calls one, the most exact first.
	namedIDs = []func() *regexp.Regexp{
		pattern(`^[\s"']*` + anyID + `[\s"',;]*$`),
		pattern(`/profiles/requests/` + anyID),
		pattern(`trace[-_. ]?(?:id)?` + assigned + anyID),
		pattern(traceparent),
		pattern(`/traces?/` + anyID),
		pattern(`\broot=1-([0-9a-f]{8}-[0-9a-f]{24})\b`), // AWS X-Ray
		pattern(`(?:(?:^|[\s"'{,])id|request[-_. ]?id)` + assigned + anyID),
	}
	looseID = pattern(`\b` + anyID)
)

// ParseID returns the request id or trace id in text that was pasted from a
// log or a tracing tool: bare, as a traceparent, or named in a whole log line.
func ParseID(text string) (id string, ok bool) {
	ids, named := findIDs(text)
	if !named {
		return "", false
	}
	return ids[0], true
}

// findIDs returns what may be an id in pasted text, the likeliest first. Unless
// the first is named, they may as well be hashes or part of a path.
func findIDs(text string) (ids []string, named bool) {
	text = colourCode().ReplaceAllString(strings.ToLower(text[:min(len(text), maxPasted)]), "")
	collect := func(p *regexp.Regexp) {
		for _, m := range p.FindAllStringSubmatch(text, maxIDs) {
			if id := strings.ReplaceAll(m[1], "-", ""); !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	for _, p := range namedIDs {
		collect(p())
	}
	named = len(ids) > 0
	collect(looseID())
	return ids[:min(len(ids), maxIDs)], named
}

// lookUp returns the first id in text that has a profile, and its requests.
// Without one, id is what the text names as an id, if anything.
func (h *handler) lookUp(ctx context.Context, text string) (id string, found store.Page, err error) {
	ids, named := findIDs(text)
	var warnings []string
	for _, id := range ids {
		if found, err = h.Store.Find(ctx, id); err != nil || len(found.Requests) > 0 {
			return id, found, err
		}
		warnings = union(warnings, found.Warnings)
	}
	if named {
		id = ids[0]
	}
	return id, store.Page{Warnings: warnings}, nil
}
