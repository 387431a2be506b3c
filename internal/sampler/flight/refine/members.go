package refine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Limits on the work for one report.
const (
	maxMembers  = 5000
	maxSpans    = 100_000
	maxAncestry = 8 // generations of goroutines that are searched for a tie to a request
)

// The trace counts CPU cycles, whose rate the runtime may have measured badly on a busy machine.
const clockError = 500 * time.Microsecond

// member is a goroutine that worked for the request.
type member struct {
	id     uint64
	role   report.Role
	name   string
	parent *member         // nil unless its start was seen
	terms  []history.Range // when it worked for the request, in order

	tracks    []track
	intervals []report.Interval
	waits     map[clock.Time]wait // by the start of their interval
	critical  bool                // the critical path runs through it
}

// track is an unbroken part of a goroutine's history.
type track struct {
	stretch *history.Stretch
	spans   []history.Span
}

// findMembers starts from the handler and the attached goroutines, and adds
// those that a member started. One that was started before recording began is
// recognised when it ends a member's wait.
func (r *refiner) findMembers() {
	r.members = map[uint64]*member{}
	r.admit(&member{id: r.req.Handler, role: report.Handler, terms: []history.Range{r.req.Range}})
	r.admitAttached()
	seen := r.seenByTicks()
	rejected := map[uint64]bool{}
	spans := 0

	for i := 0; i < len(r.order); i++ {
		m := r.order[i]
		for _, s := range r.Stretches {
			for _, term := range m.terms {
				term = term.Intersect(s.Range)
				t := r.trackOf(s, m.id, term, maxSpans-spans)
				if spans += len(t.spans); len(t.spans) == 0 {
					continue
				}
				m.tracks = append(m.tracks, t)
				r.admitChildren(s, m, term)
				for _, span := range t.spans {
					if span.Waker != 0 && r.members[span.Waker] == nil && !rejected[span.Waker] && mayBeForOwnWork(span) {
						rejected[span.Waker] = !r.recognise(s, m, span, seen)
					}
				}
			}
		}
		m.name = cmp.Or(outermost(m.tracks), m.name)
	}
	if r.partial {
		r.note("The request had too many goroutines or events to follow them all; the rest comes from ticks.")
	}
}

func (r *refiner) admitChildren(s *history.Stretch, parent *member, born history.Range) {
	for birth := range s.Children(parent.id, born) {
		if !isPlumbing(birth.Func) {
			r.admit(r.child(birth.Goroutine, birth.Func, parent))
		}
	}
}

// trackOf returns at most limit spans, the latest ones, cut to term.
func (r *refiner) trackOf(s *history.Stretch, goroutine uint64, term history.Range, limit int) track {
	spans, all := s.Spans(goroutine, term, limit)
	r.partial = r.partial || !all
	return track{s, spans}
}

func (r *refiner) child(goroutine uint64, name string, parent *member) *member {
	return &member{id: goroutine, role: report.Child, name: name, parent: parent, terms: []history.Range{r.req.Range}}
}

func (r *refiner) admit(m *member) {
	switch known := r.members[m.id]; {
	case known != nil:
		if known.role == report.Child && known.parent == nil {
			known.parent = m.parent
		}
	case len(r.order) >= maxMembers:
		r.partial = true
	default:
		r.members[m.id] = m
		r.order = append(r.order, m)
	}
}

func (r *refiner) admitAttached() {
	stints := slices.SortedFunc(slices.Values(r.req.Attached), func(a, b Stint) int { return cmp.Compare(a.From, b.From) })
	for _, stint := range stints {
		term := history.Range{From: stint.From, To: stint.To}.Intersect(r.req.Range)
		switch m := r.members[stint.Goroutine]; {
		case term.Duration() == 0:
		case m == nil:
			r.admit(&member{id: stint.Goroutine, role: report.Attached, terms: []history.Range{term}})
		case term.From <= m.terms[len(m.terms)-1].To:
			last := &m.terms[len(m.terms)-1]
			last.To = max(last.To, term.To)
		default:
			m.terms = append(m.terms, term)
		}
	}
}

// sighting is what ticks saw, under the request's label, of the goroutines with
// one outermost function.
type sighting struct {
	most  int             // at once, at most
	calls map[string]bool // the functions that the outermost one called
}

func (r *refiner) seenByTicks() map[string]*sighting {
	seen := map[string]*sighting{}
	for _, lane := range r.ticks {
		if lane.Role != report.Child {
			continue
		}
		s := seen[lane.Name]
		if s == nil {
			s = &sighting{calls: map[string]bool{}}
			seen[lane.Name] = s
		}
		most := 0
		for _, iv := range lane.Intervals {
			most = max(most, 1+iv.Alike)
			s.calls[firstCall(iv.Stack)] = true
		}
		s.most += most
	}
	return seen
}

// firstCall tells apart goroutines that a helper such as errgroup started.
func firstCall(frames report.Stack) string {
	if len(frames) < 2 || stack.IsLibrary(frames[1]) && !stack.IsLibrary(frames[0]) {
		return ""
	}
	return frames[1].Func
}

// recognise admits the goroutine that ended a wait of m, if it is the request's.
func (r *refiner) recognise(s *history.Stretch, m *member, wait history.Span, seen map[string]*sighting) bool {
	if len(wait.Wake) == 0 || isPlumbing(wait.Wake[0].Func) {
		return false
	}
	if birth, ok := s.Birth(wait.Waker); ok && birth.Parent == r.req.Handler && birth.At < r.req.From && birth.At >= r.req.From-clockError {
		// It only seems older than the request, and so do its younger siblings.
		r.admitChildren(s, r.order[0], history.Range{From: birth.At, To: r.req.From})
		return true
	}
	name := wait.Wake[0].Func
	joined := wait.Reason == history.WaitGroup
	if !joined && name == outermost(m.tracks) {
		return false // its like in another request may have passed on a semaphore
	}

	// Its oldest ancestor on record must be one whose start was missed.
	elder := wait.Waker
	for range maxAncestry {
		birth, ok := s.Birth(elder)
		if !ok {
			break
		}
		if r.members[birth.Parent] != nil && birth.At >= r.req.From {
			return false // it is admitted as a child, if it is one
		}
		if birth.At < r.req.From || birth.Parent == 0 {
			return false
		}
		elder = birth.Parent
	}
	if s.From <= r.req.From {
		return false // no start was missed
	}
	if id, _ := r.Owner(elder, history.Range{From: wait.Start, To: wait.End}); id != "" && id != r.req.ID {
		return false
	}

	const glance = 64
	spans, _ := s.Spans(elder, history.Range{From: s.From, To: wait.End}, glance)
	elderName := cmp.Or(outermost([]track{{s, spans}}), name)
	sighted := seen[elderName]
	switch {
	case sighted != nil && sighted.most > 0 && (joined || slices.ContainsFunc(spans, func(span history.Span) bool {
		return span.Stack != nil && sighted.calls[firstCall(span.Stack)]
	})):
		if r.members[elder] == nil {
			sighted.most--
		}
	case joined && elder == wait.Waker && exitsAfter(s, elder, wait.End):
		// No tick saw it, but it ended with the wait for it.
	default:
		return false
	}
	r.admit(r.child(elder, elderName, nil))
	return true
}

// exitsAfter reports whether a goroutine ended without another wait after t.
func exitsAfter(s *history.Stretch, goroutine uint64, t clock.Time) bool {
	for span := range s.Before(goroutine, s.To) {
		if span.End == s.To || span.State == history.Blocked {
			return false
		}
		if span.Start <= t {
			break
		}
	}
	return true
}

// mayBeForOwnWork reports whether a wait is of a kind with which one goroutine
// waits for the work of another, and not for something that the other holds.
func mayBeForOwnWork(wait history.Span) bool {
	switch wait.Reason {
	case history.Select, history.ChanSend, history.ChanReceive, history.WaitGroup, history.Cond:
		site := tip(caller(wait.Stack))
		return site != "database/sql.(*DB).conn" && !strings.Contains(site, "singleflight.")
	default:
		return false
	}
}

// isPlumbing reports whether a goroutine with this outermost function works for
// the whole process, whoever started it.
func isPlumbing(outermost string) bool {
	return strings.HasPrefix(outermost, "runtime.") || stack.IsConnectionLoop(outermost)
}

// outermost returns the function that a goroutine began in, as ticks name it.
func outermost(tracks []track) string {
	for _, t := range tracks {
		// The first span has the function of the go statement, which may be hidden later.
		for _, span := range slices.Backward(t.spans) {
			if len(span.Stack) > 0 && !isCut(span.Stack) {
				return span.Stack[0].Func
			}
		}
	}
	return ""
}
