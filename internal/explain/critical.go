package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const (
	maxNesting = 12   // waits within waits, in one stack
	maxRelays  = 2000 // goroutines that hand on to each other, for one wait of the handler
	// Samples cannot say whom a shorter wait in the trace was for.
	shortestInferred = 20 * time.Millisecond
)

// criticalPath's intervals cover the request without a gap.
type criticalPath struct {
	intervals []report.Interval
	handed    []handedWait
}

// handedWait is a wait on the path that a goroutine outside the request ended.
type handedWait struct {
	evidence.Span
	rec    *evidence.Recording
	waiter uint64
	part   report.Interval // on the path, with the waits that lead to it
}

// level is the wait that the path is explaining. Its zero value is the top.
type level struct {
	wait            report.Interval // with its whole stack; it fills what nothing explains
	own             report.Stack    // the waiting goroutine's part of that stack
	nesting, relays int
}

// findPath continues each wait of the handler in the goroutine that it was
// for. The trace says which that was, by who ended the wait. Where it has no
// answer, the candidates in the samples share the time.
func (b *builder) findPath(handler []report.Interval) *criticalPath {
	p := &criticalPath{intervals: make([]report.Interval, 0, len(handler))}
	b.order[0].intervals = handler
	b.follow(p, b.order[0], b.during, level{})
	return p
}

// follow adds what m did during window.
func (b *builder) follow(p *criticalPath, m *member, window evidence.Range, in level) {
	m.critical = true
	at := window.From
	if m.parent != nil && m.parent.role != report.Handler && len(m.intervals) > 0 && in.relays < maxRelays {
		// Until it began, the wait was for the goroutine that was to start it.
		if born := min(m.intervals[0].Start, window.To); born > at {
			relay := in
			relay.relays++
			b.follow(p, m.parent, evidence.Range{From: at, To: born}, relay)
			at = born
		}
	}

	for _, own := range overlapping(m.intervals, window, rangeOf) {
		iv := clipped(own, window)
		p.intervals, at = extend(p.intervals, placed(in.wait, at, iv.Start)), iv.End

		next := level{own: own.Stack, nesting: in.nesting + 1, relays: in.relays + 1}
		if iv.Phase = cmp.Or(iv.Phase, in.wait.Phase); stack.KeyOf(own.Stack) == stack.KeyOf(in.own) {
			// It queued where the goroutine that it woke did: show the queue once.
			iv.Stack, next.nesting = in.wait.Stack, in.nesting
		} else {
			iv.Stack = b.join(in.wait.Stack, own.Stack)
		}

		wait, rec := m.waitAt(iv)
		switch waker := b.members[wait.Waker]; {
		case wait.Waker != 0 && waker != nil && b.mayBeForOwnWork(wait) && len(overlapping(waker.intervals, rangeOf(iv), rangeOf)) > 0 &&
			next.nesting <= maxNesting && next.relays <= maxRelays:
			next.wait = iv
			b.follow(p, waker, rangeOf(iv), next)
		case handsOver(wait):
			p.intervals, p.handed = extend(p.intervals, iv), append(p.handed, handedWait{wait, rec, m.id, iv})
		case m.role == report.Handler && (iv.Source == report.Tick || iv.Duration() >= shortestInferred):
			b.infer(p, iv)
		default:
			p.intervals = extend(p.intervals, iv)
		}
	}
	p.intervals = extend(p.intervals, placed(in.wait, at, window.To))
}

// join continues a wait in a child.
func (b *builder) join(wait, child report.Stack) report.Stack {
	joined := b.stacks.Join(wait, child)
	if wait != nil {
		b.childStacks[stack.KeyOf(joined)] = child
	}
	return joined
}

// waitAt returns the span behind an interval, if that is a wait from the trace.
func (m *member) waitAt(iv report.Interval) (evidence.Span, *evidence.Recording) {
	if iv.State == report.Blocked && iv.Source == report.Exact {
		for _, t := range overlapping(m.tracks, rangeOf(iv), track.during) {
			spans := overlapping(t.spans, rangeOf(iv), func(s evidence.Span) evidence.Range { return s.Range })
			return spans[len(spans)-1], t.rec
		}
	}
	return evidence.Span{}, nil
}

// infer adds an interval of the handler, shared among the goroutines that it may have waited for.
func (b *builder) infer(p *criticalPath, wait report.Interval) {
	at := wait.Start
	samples := overlapping(b.samples, rangeOf(wait), sampleRange)
	outlasting := b.outlasting(wait, samples)
	for s := range b.samplesIn(rangeOf(wait)) {
		candidates := b.working(preferring(b.awaited(wait, s), func(g evidence.Goroutine) bool { return outlasting[b.read(g.Stack, g.State).lane] }))
		total, before := 0, 0
		for _, g := range candidates {
			total += g.Count
		}
		for _, g := range candidates {
			share := intervalOf(&g, evidence.Range{From: s.From + s.Duration()*time.Duration(before)/time.Duration(total)})
			before += g.Count
			share.End = s.From + s.Duration()*time.Duration(before)/time.Duration(total)
			share.Stack, share.Source, share.Phase, share.Alike = b.join(wait.Stack, g.Stack), report.Inferred, cmp.Or(g.Phase, wait.Phase), 0
			p.intervals, at = extendSampled(extend(p.intervals, placed(wait, at, share.Start)), share, s.Starved), share.End
		}
	}
	p.intervals = extend(p.intervals, placed(wait, at, wait.End))
}

// outlasting returns the names of the goroutines that a wait for a WaitGroup still
// had at its end. Those that ended before them did not make it longer.
func (b *builder) outlasting(wait report.Interval, samples []evidence.Sample) map[string]bool {
	if b.read(wait.Stack, wait.State).kind != stack.WaitGroup {
		return nil
	}
	names := map[string]bool{}
	for i := len(samples) - 1; i >= 0 && len(names) == 0; i-- {
		if handler, _ := split(samples[i]); handler != nil && stack.KeyOf(handler.Stack) == stack.KeyOf(wait.Stack) {
			for _, g := range b.awaited(wait, samples[i]) {
				names[b.read(g.Stack, g.State).lane] = true
			}
		}
	}
	return names
}

// awaited returns the goroutines of a sample that the handler may be waiting for.
func (b *builder) awaited(wait report.Interval, s evidence.Sample) (candidates []evidence.Goroutine) {
	handler, others := split(s)
	if len(others) == 0 || wait.State == report.Running || wait.State == report.Runnable {
		return nil
	}
	if handler != nil && b.hasHolders(handler.Awaits) {
		return nil // a channel that serves as a semaphore
	}
	kind, inC := b.read(wait.Stack, wait.State).kind, wait.Reason == "cgo" || stack.Calls(wait.Stack, "runtime.cgocall")
	for _, g := range others {
		if inC && g.Role == report.Thread || kind.MayWaitFor(b.read(g.Stack, g.State).kind) {
			candidates = append(candidates, g)
		}
	}
	return candidates
}

// working leaves out the candidates that may only be passing on a wait for their own children.
func (b *builder) working(candidates []evidence.Goroutine) []evidence.Goroutine {
	kind := func(g evidence.Goroutine) stack.Kind { return b.read(g.Stack, g.State).kind }
	candidates = preferring(candidates, func(g evidence.Goroutine) bool { return !kind(g).MayWaitFor(stack.UnknownWait) })
	return preferring(candidates, func(g evidence.Goroutine) bool { return kind(g) != stack.WaitGroup })
}

// preferring returns the elements that are wanted, or all if none is.
func preferring[E any](all []E, wanted func(E) bool) []E {
	if !slices.ContainsFunc(all, wanted) {
		return all
	}
	return slices.DeleteFunc(all, func(e E) bool { return !wanted(e) })
}
