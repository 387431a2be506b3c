package request

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// Caps for one request.
const (
	maxTags     = 32
	maxTagValue = 512
	maxPhases   = 256
)

// annotations is what the application said about a request.
type annotations struct {
	tags   map[string]string
	phases []evidence.Phase
	spans  []report.Phase
	logs   []report.LogRecord
	lost   int // tags, phases and spans
}

// SetTag sets one tag.
func (r *Request) SetTag(key, value string) {
	key, value = safe.Clip(key, MaxName), safe.Clip(value, maxTagValue)
	r.update(func() {
		a := &r.more().annotations
		if _, known := a.tags[key]; !known && len(a.tags) == maxTags {
			r.loseAnnotation()
			return
		}
		if a.tags == nil {
			a.tags = map[string]string{}
		}
		a.tags[key] = value
	})
}

// addPhase returns the phase's index, or -1 past the cap. The caller holds mu.
func (r *Request) addPhase(p evidence.Phase) int {
	a := &r.more().annotations
	if len(a.phases) == maxPhases {
		r.loseAnnotation()
		return -1
	}
	a.phases = append(a.phases, p)
	return len(a.phases) - 1
}

func (r *Request) loseAnnotation() {
	r.more().annotations.lost++
	r.registry.droppedAnnotations.Add(1)
}

// BeginSpan puts a span on the request's timeline, and reports whether it did.
func (r *Request) BeginSpan(id trace.SpanID, name string, at time.Time) (added bool) {
	r.update(func() {
		a := &r.more().annotations
		if added = len(a.spans) < maxPhases; !added {
			r.loseAnnotation()
			return
		}
		a.spans = append(a.spans, report.Phase{Name: safe.Clip(name, MaxName), Start: clock.Of(at) - r.start, End: never, SpanID: id.String()})
	})
	return added
}

// EndSpan ends a span that BeginSpan added, under its final name.
func (r *Request) EndSpan(id trace.SpanID, name string, at time.Time) {
	text := id.String()
	r.update(func() {
		spans := r.more().annotations.spans
		for i := range slices.Backward(spans) {
			if spans[i].SpanID == text {
				spans[i].Name, spans[i].End = safe.Clip(name, MaxName), clock.Of(at)-r.start
				return
			}
		}
	})
}

// Log keeps a record among the request's last limit.
func (r *Request) Log(record report.LogRecord, limit int) {
	r.update(func() {
		a := &r.more().annotations
		if excess := len(a.logs) + 1 - limit; excess > 0 {
			a.logs = a.logs[excess:]
			r.registry.droppedLogs.Add(int64(excess))
		}
		record.At = r.Age()
		a.logs = append(a.logs, record)
	})
}
