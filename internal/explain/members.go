package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Limits on the work for one report.
const (
	maxMembers  = 5000
	maxSpans    = 60_000
	maxAncestry = 8 // generations of goroutines that are searched for a tie to a request
)

// The trace counts CPU cycles, whose rate the runtime may have measured badly on a busy machine.
const clockError = 500 * time.Microsecond

// member is a goroutine of the request, as the trace has it.
type member struct {
	id     uint64
	role   report.Role
	name   string
	parent *member          // nil unless its start was seen
	terms  []evidence.Range // when it worked for the request, in order

	tracks    []track
	intervals []report.Interval
	critical  bool // the critical path runs through it
}

// track is an unbroken part of a goroutine's history.
type track struct {
	rec   *evidence.Recording
	spans []evidence.Span
}

func (t track) during() evidence.Range {
	return evidence.Range{From: t.spans[0].From, To: t.spans[len(t.spans)-1].To}
}

// findMembers starts from the goroutines whose ids are known, and adds those that
// a member started, since a trace has no labels.
func (b *builder) findMembers() {
	b.members = map[uint64]*member{}
	b.admit(&member{id: b.Handler, role: report.Handler, terms: []evidence.Range{b.during}})
	if len(b.Trace.Recordings) == 0 {
		return
	}
	b.admitAttached()
	for _, id := range b.Children {
		b.admitChild(id, nil)
	}
	strangers, spans := map[uint64]bool{}, 0
	for i := 0; i < len(b.order); i++ {
		m := b.order[i]
		for r := range b.Trace.Recordings {
			rec := &b.Trace.Recordings[r]
			for _, term := range m.terms {
				found, all := rec.Spans(m.id, term.Intersect(rec.Range), maxSpans-spans)
				if b.partial, spans = b.partial || !all, spans+len(found); len(found) == 0 {
					continue
				}
				m.tracks = append(m.tracks, track{rec, found})
				m.name = cmp.Or(m.name, b.laneOf(found))
				if m.role == report.Child {
					term.From -= clockError
				}
				b.admitChildren(rec, m, term)
				for _, span := range found {
					if span.Waker != 0 && b.members[span.Waker] == nil && !strangers[span.Waker] && b.mayBeForOwnWork(span) {
						strangers[span.Waker] = !b.recognise(rec, m, span)
					}
				}
			}
		}
	}
	if b.partial {
		b.note("The request had too many goroutines or events to follow them all in the recording; the rest comes from samples.")
	}
}

// laneOf returns the name of a goroutine. Its first span has only the function of its go statement.
func (b *builder) laneOf(spans []evidence.Span) (name string) {
	for _, span := range spans {
		if len(span.Stack) > 0 && !stack.IsCut(span.Stack) {
			if name = b.read(span.Stack, report.Blocked).lane; len(span.Stack) > 1 && b.read(span.Stack, report.Blocked).site != nil {
				break
			}
		}
	}
	return name
}

func (b *builder) admitChildren(rec *evidence.Recording, parent *member, born evidence.Range) {
	for birth := range rec.Children(parent.id, born) {
		if !stack.ServesProcess(birth.Func) {
			b.admitChild(birth.Goroutine, parent)
		}
	}
}

func (b *builder) admitChild(id uint64, parent *member) {
	if known := b.members[id]; known == nil {
		b.admit(&member{id: id, role: report.Child, parent: parent, terms: []evidence.Range{b.during}})
	} else if known.role == report.Child && known.parent == nil {
		known.parent = parent
	}
}

func (b *builder) admit(m *member) {
	if len(b.order) == maxMembers {
		b.partial = true
		return
	}
	b.members[m.id], b.order = m, append(b.order, m)
}

func (b *builder) admitAttached() {
	for _, a := range b.Attachments {
		term := a.Intersect(b.during)
		switch m := b.members[a.Goroutine]; {
		case term.Duration() == 0:
		case m == nil:
			b.admit(&member{id: a.Goroutine, role: report.Attached, terms: []evidence.Range{term}})
		case term.From <= m.terms[len(m.terms)-1].To:
			last := &m.terms[len(m.terms)-1]
			last.To = max(last.To, term.To)
		default:
			m.terms = append(m.terms, term)
		}
	}
}

// mayBeForOwnWork reports whether the goroutine that ended a wait, if it is the
// request's, was what the wait was for.
func (b *builder) mayBeForOwnWork(wait evidence.Span) bool {
	return !b.read(wait.Stack, report.Blocked).kind.ForHolder() && wait.Reason != evidence.Mutex
}

// handsOver reports whether the goroutine that ended a wait meant to give the waiter something.
func handsOver(wait evidence.Span) bool {
	return len(wait.Wake) > 0 && !stack.ServesProcess(wait.Wake[0].Func) && !stack.Calls(wait.Wake, "context.(*cancelCtx).cancel")
}

// recognise admits the goroutine that ended a wait of m, if it is a child whose
// start the recording missed and whose id no sample gave.
func (b *builder) recognise(rec *evidence.Recording, m *member, wait evidence.Span) bool {
	if !handsOver(wait) {
		return false
	}
	// The waker's oldest ancestor on record must be one whose start was missed.
	elder := wait.Waker
	for range maxAncestry {
		birth, ok := rec.Birth(elder)
		if !ok {
			break
		}
		if birth.Parent == b.Handler && birth.At < b.Start && birth.At >= b.Start-clockError {
			// It only seems older than the request, and so do its younger siblings.
			b.admitChildren(rec, b.order[0], evidence.Range{From: birth.At, To: b.Start})
			return true
		}
		if birth.At < b.Start || birth.Parent == 0 || b.members[birth.Parent] != nil {
			return false
		}
		elder = birth.Parent
	}
	if owner := rec.Owner(elder, wait.Range); rec.From <= b.Start || owner.ID != "" && owner.ID != b.Facts.ID {
		return false
	}

	const enough = 64
	spans, _ := rec.Spans(elder, evidence.Range{From: rec.From, To: wait.To}, enough)
	name, joined := b.laneOf(spans), wait.Reason == evidence.WaitGroup
	// A goroutine like m may be another request's, and have passed on a semaphore.
	sampled := len(b.Children) == 0 && (joined || name != m.name) && b.sampledChild(name, rec.From)
	if sampled || joined && elder == wait.Waker && exitsAfter(rec, elder, wait.To) {
		b.admitChild(elder, nil)
		return true
	}
	return false
}

// sampledChild reports whether the samples next to an instant have a child of this name.
func (b *builder) sampledChild(name string, at clock.Time) bool {
	for s := range b.samplesIn(evidence.Range{From: at - briefBreak, To: at + briefBreak}) {
		if slices.ContainsFunc(s.Goroutines, func(g evidence.Goroutine) bool {
			return g.Role == report.Child && b.read(g.Stack, g.State).lane == name
		}) {
			return true
		}
	}
	return false
}

// exitsAfter reports whether a goroutine ended without another wait after t.
func exitsAfter(rec *evidence.Recording, goroutine uint64, t clock.Time) bool {
	for span := range rec.Before(goroutine, rec.To) {
		if span.To == rec.To || span.State == evidence.Blocked {
			return false
		}
		if span.From <= t {
			break
		}
	}
	return true
}
