package calls

import (
	"slices"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// A call may be seen both by a wrapper and as an OpenTelemetry span, with either
// around the other. Both then begin on one goroutine, and the wrapper's counts.
// Of two spans, the inner one counts.

// Describer tells what a span stands for. It is asked as late as possible, since
// a span gets its attributes after its start. An empty Kind means no call.
type Describer interface{ Describe() Spec }

type tracedCall struct {
	Describer
	inside string // the kind of the wrapper's call that was open at its start
}

// BeginTraced is Begin for a span.
func (l *Log) BeginTraced(d Describer) Call {
	return l.begin(&openCall{start: clock.Now(), goroutine: label.GoroutineID(), trace: &tracedCall{Describer: d}})
}

// nest relates a new call to the last one that its goroutine has open.
func (l *Log) nest(c *openCall) {
	for i := len(l.open) - 1; i >= 0; i-- {
		switch outer := &l.open[i]; {
		case outer.goroutine != c.goroutine:
		case outer.trace != nil:
			l.remove(i)
		case c.trace != nil:
			c.trace.inside = outer.Kind
			return
		}
	}
}

// describe returns what a span stands for, unless a wrapper has recorded that.
// It runs the host's code, so no lock may be held.
func (t *tracedCall) describe() (Spec, bool) {
	spec := t.Describe()
	spec.bound()
	// A call of a wrapper's kind may be open for its rows or body, around calls of other kinds.
	distinct := t.inside == "" || t.inside != spec.Kind && slices.Contains([]string{SQL, HTTP, GRPC, Redis}, t.inside)
	return spec, spec.Kind != "" && distinct
}

// EndTraced is End for a call from BeginTraced.
func (c Call) EndTraced(failed bool) {
	if l := c.log; l != nil {
		now := clock.Now()
		l.settle(c.serial, func(i int) {
			if l.end == 0 {
				l.add(&l.open[i], now, failed, "")
				l.remove(i)
			}
		})
	}
}

// settle turns an open span into a plain call and runs then under the lock, or removes it.
func (l *Log) settle(serial uint64, then func(i int)) {
	var t *tracedCall
	l.mu.Lock()
	if i := l.find(serial); i >= 0 {
		t = l.open[i].trace
	}
	l.mu.Unlock()
	if t == nil {
		return
	}
	spec, counts := t.describe()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch i := l.find(serial); {
	case i < 0 || l.open[i].trace == nil:
	case counts:
		l.open[i].Spec, l.open[i].trace = spec, nil
		l.traced--
		then(i)
	default:
		l.remove(i)
	}
}

// releaseTraced lets go of the spans that outlive the request.
func (l *Log) releaseTraced() {
	l.mu.Lock()
	open := slices.Clone(l.open)
	l.mu.Unlock()
	for _, c := range open {
		l.settle(c.serial, func(int) {})
	}
}

// described returns a copy of a log's open calls with its spans told or left out.
func described(open []openCall) []openCall {
	kept := open[:0]
	for _, c := range open {
		counts := true
		if c.trace != nil {
			c.Spec, counts = c.trace.describe()
		}
		if counts {
			kept = append(kept, c)
		}
	}
	return kept
}
