package refine

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/interval"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/report"
)

const (
	maxNesting = 12   // waits within waits, in one stack
	maxRelays  = 2000 // goroutines that hand on to each other, for one wait of the handler
)

// path is what the timeline covers of the critical path.
type path struct {
	intervals []report.Interval
	ends      []*deadEnd
}

// deadEnd is a wait on the path that was not for one of the request's goroutines.
type deadEnd struct {
	wait
	part   history.Range // of the wait, on the path
	waiter *member
	stack  report.Stack // with the waits that lead to it
	blamed bool
}

// level is the wait that the path is explaining. Its zero value is the top.
type level struct {
	wait            report.Interval // with its whole stack; it fills what nothing explains
	own             report.Stack    // the waiting goroutine's part of that stack
	nesting, relays int
}

// criticalPath follows each wait of the handler to the goroutine that ended it,
// and that one's waits in turn.
func (r *refiner) criticalPath() *path {
	p := &path{}
	r.follow(p, r.order[0], r.req.Range, level{})
	return p
}

// follow adds what m did during window.
func (r *refiner) follow(p *path, m *member, window history.Range, in level) {
	m.critical = true
	at := window.From
	fill := func(until time.Duration) {
		if in.wait.Stack != nil {
			p.intervals = interval.Extend(p.intervals, placed(in.wait, history.Range{From: at, To: until}))
		}
	}
	if len(m.intervals) > 0 && m.parent != nil && m.parent.role != report.Handler && in.relays < maxRelays {
		// Until it began, the wait was for the goroutine that was to start it.
		if born := min(m.intervals[0].Start, window.To); born > at {
			relay := in
			relay.relays++
			r.follow(p, m.parent, history.Range{From: at, To: born}, relay)
			at = born
		}
	}

	for _, own := range overlapping(m.intervals, window) {
		iv := placed(own, rangeOf(own).Intersect(window))
		fill(iv.Start)
		at = iv.End

		next := level{own: own.Stack, nesting: in.nesting + 1, relays: in.relays + 1}
		if slices.Equal(own.Stack, in.own) {
			// It queued where the goroutine that it woke did: show the queue once.
			iv.Stack, next.nesting = in.wait.Stack, in.nesting
		} else {
			iv.Stack = r.stacks.join(in.wait.Stack, own.Stack)
		}
		if w, ok := m.waits[own.Start]; ok && own.State == report.Blocked {
			waker := r.members[w.Waker]
			if waker != nil && mayBeForOwnWork(*w.Span) && len(overlapping(waker.intervals, rangeOf(iv))) > 0 &&
				next.nesting <= maxNesting && next.relays <= maxRelays {
				next.wait = iv
				r.follow(p, waker, rangeOf(iv), next)
				continue
			}
			p.ends = append(p.ends, &deadEnd{wait: w, part: rangeOf(iv), waiter: m, stack: iv.Stack})
		}
		p.intervals = interval.Extend(p.intervals, iv)
	}
	fill(window.To)
}

// joinCritical returns the whole critical path: the timeline's, and the ticks'
// where that has a gap or knows less.
func (r *refiner) joinCritical(p *path) []report.Interval {
	for _, s := range r.Stretches {
		r.spreadInferred(s.From)
		r.spreadInferred(s.To)
	}

	// A wait that timed out, or goes on, was still for the request's goroutines.
	// The wake-ups cannot say for which, so the ticks' inference stands.
	const shortest = 20 * time.Millisecond
	var inferred []report.Interval
	keepInferred := func(part history.Range, stack report.Stack) {
		for _, iv := range overlapping(r.tickCritical, part) {
			if iv.Source == report.Inferred && len(iv.Stack) > len(stack) && isBelow(iv.Stack, caller(stack)) {
				inferred = interval.Extend(inferred, placed(iv, rangeOf(iv).Intersect(part)))
			}
		}
	}
	for _, end := range p.ends {
		if end.waiter.role == report.Handler && !end.blamed && end.part.Duration() >= shortest && mayBeForOwnWork(*end.Span) {
			keepInferred(end.part, end.stack)
		}
	}
	critical := overlay(overlay(r.tickCritical, p.intervals), inferred)

	// So does their path from a call to C into the threads that it waited for.
	if slices.ContainsFunc(r.ticks, func(lane report.Lane) bool { return lane.Role == report.Thread }) {
		inferred = nil
		for _, t := range r.order[0].tracks {
			for _, span := range t.spans {
				if span.State == history.Syscall && span.Stack != nil {
					keepInferred(history.Range{From: span.Start, To: span.End}, span.Stack)
				}
			}
		}
		critical = overlay(critical, inferred)
	}
	return critical
}

// spreadInferred prepares the ticks' path for a cut at t. Ticks lay out the shares
// of a wait one after another, so a plain cut would keep some and lose others.
func (r *refiner) spreadInferred(t clock.Time) {
	steady := r.req.Range // around t, in which no tick lane changes
	for _, lane := range r.ticks {
		for _, iv := range lane.Intervals {
			for _, edge := range []clock.Time{iv.Start, iv.End} {
				if edge <= t {
					steady.From = max(steady.From, edge)
				} else {
					steady.To = min(steady.To, edge)
				}
			}
		}
	}
	shares := extendWithin(nil, r.tickCritical, steady)
	if len(shares) < 2 || t <= steady.From || t >= steady.To {
		return
	}
	var spread []report.Interval
	for _, side := range []history.Range{{From: steady.From, To: t}, {From: t, To: steady.To}} {
		at := side.From
		for _, iv := range shares {
			end := side.To - time.Duration(float64(side.Duration())*float64(steady.To-iv.End)/float64(steady.Duration()))
			end = max(end, at)
			spread, at = interval.Extend(spread, placed(iv, history.Range{From: at, To: end})), end
		}
	}
	r.tickCritical = overlay(r.tickCritical, spread)
}
