package calls

import "github.com/tailprof/tailprof/internal/request/clock"

// A call may be seen both by a wrapper and as an OpenTelemetry span, with either
// around the other. Both then begin on one goroutine, and the wrapper's counts.

// kinds is a set of kinds of call.
type kinds uint8

// kindsOf returns the kinds that a call of this kind may be the same call as. Rows
// and bodies stay open around other calls, so those of the wrappers are kept apart.
func kindsOf(kind string) kinds {
	switch kind {
	case SQL:
		return 1
	case HTTP:
		return 2
	case GRPC:
		return 4
	case Redis:
		return 8
	}
	return 15
}

// BeginTraced is Begin for a span. spec is what is known at its start.
func (l *Log) BeginTraced(spec Spec, start clock.Time) Call {
	spec.Declared = true
	return l.begin(&openCall{Spec: spec, start: start, traced: true})
}

// EndTraced is End for a span. An empty Kind says that it was no call.
func (c Call) EndTraced(spec Spec, end clock.Time, failed bool) {
	l := c.log
	if l == nil {
		return
	}
	spec.Declared = true
	spec.bound()
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.find(c.serial); i >= 0 && l.end == 0 {
		open := &l.open[i]
		if open.Spec = spec; open.counts() {
			l.add(open, max(end, open.start), failed, "")
		}
		l.remove(i)
	}
}

// counts reports whether the call is one that no wrapper has recorded besides.
func (c *openCall) counts() bool {
	return !c.traced || c.Kind != "" && c.overlaps&kindsOf(c.Kind) == 0
}

// nest relates a new call to those that its goroutine is inside of, and reports
// whether it is a call of its own.
func (l *Log) nest(c *openCall) bool {
	for i := range l.open {
		switch outer := &l.open[i]; {
		case outer.goroutine != c.goroutine || outer.answered:
		case outer.traced && !c.traced:
			outer.overlaps |= kindsOf(c.Kind)
		case c.traced && !outer.traced:
			c.overlaps |= kindsOf(outer.Kind)
		case c.stacks && outer.stacks && outer.Spec == c.Spec:
			return false
		}
	}
	return true
}

// BeginStacked is Begin for a wrapper that may have been installed twice, as a
// RoundTripper may. It records nothing inside the same call, until that is Answered.
func (l *Log) BeginStacked(spec Spec) Call {
	now := clock.Now()
	defer Cost.Since(now)
	return l.begin(&openCall{Spec: spec, start: now, stacks: true})
}

// Answered says that the call has returned to its caller, and is open only for its
// body. Calls that begin from now on are others.
func (c Call) Answered() {
	if l := c.log; l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if i := l.find(c.serial); i >= 0 {
			l.open[i].answered = true
		}
	}
}
