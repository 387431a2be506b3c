package calls

import (
	"strings"

	"github.com/tailprof/tailprof/internal/request/sqltext"
	"github.com/tailprof/tailprof/internal/safe"
)

// The kinds of the wrappers' calls.
const (
	SQL   = "sql"
	HTTP  = "http"
	GRPC  = "grpc"
	Redis = "redis"
)

// Other is the What of the calls that a cap left no row for.
const Other = "(other calls)"

// Limits on text, in bytes.
const (
	maxKind   = 32
	maxTarget = 200
	maxWhat   = 512 // but for a statement
)

// Spec describes a call. For the kind SQL, What is the statement as it was sent,
// which never leaves the package unscrubbed.
type Spec struct {
	Kind, Target, What string
	Dialect            sqltext.Dialect
	Declared           bool // see evidence.Call
}

// bound cuts the texts, with one byte to spare so that the cut shows in a report.
func (s *Spec) bound() {
	limit := maxWhat
	if s.Kind == SQL {
		limit = sqltext.MaxInput
	}
	s.Kind, s.Target, s.What = head(s.Kind, maxKind+1), head(s.Target, maxTarget+1), head(s.What, limit+1)
}

func head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.Clone(s[:n])
}

// key tells a log's rows apart.
type key struct {
	Spec
	scrubbed bool
}

// name returns the key's texts as they may be stored. For budget, see sqltext.Cached.
func (k key) name(budget *int) Spec {
	name := Spec{Kind: safe.Clip(k.Kind, maxKind), Target: safe.Clip(k.Target, maxTarget), What: Other, Declared: k.Declared}
	switch {
	case k.scrubbed:
		name.What = k.What
	case k.Kind != SQL:
		name.What = safe.Clip(k.What, maxWhat)
	default:
		if text, ok := sqltext.Cached(k.What, k.Dialect, budget); ok {
			name.What = text
		}
	}
	return name
}
