// Package logtext writes the start of a log record's attributes as text. It runs
// on the request's goroutine, for records that the host's own handler may never
// look at, so its work depends on the length of the text and not on the values.
package logtext

import (
	"log/slog"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/safe"
)

// Limit is the most bytes of text.
const Limit = 1024

// Attrs is text in the form key=value. Its zero value is empty.
type Attrs struct {
	text strings.Builder
	seen int // attributes, since empty ones and groups take work but no room
}

// Add appends an attribute, and reports whether there is room for more.
func (t *Attrs) Add(prefix string, a slog.Attr) bool {
	if t.seen++; t.seen > Limit/2 || t.text.Len() > Limit {
		return false
	}
	value := a.Value.Resolve()
	if a.Key == "" && value.Equal(slog.Value{}) {
		return true
	}
	key := safe.Clip(safe.Clip(prefix, Limit)+safe.Clip(a.Key, Limit), Limit)
	if value.Kind() == slog.KindGroup {
		if a.Key != "" {
			key += "."
		}
		for _, member := range value.Group() {
			if !t.Add(key, member) {
				return false
			}
		}
		return true
	}
	if t.text.Len() > 0 {
		t.text.WriteByte(' ')
	}
	shown := show(value)
	if shown == "" || strings.ContainsAny(shown, " =\"\n") {
		shown = strconv.Quote(shown)
	}
	t.text.WriteString(key + "=" + shown)
	return true
}

// String returns the text, ending in "…" if it was cut.
func (t *Attrs) String() string { return safe.Clip(t.text.String(), Limit) }
