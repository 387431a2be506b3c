package evidence

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// Span is a goroutine's time from one event to the next.
type Span struct {
	Range
	State  State
	Reason Reason
	Stack  report.Stack // nil where the trace has none

	// Waker is the goroutine that ended a Blocked span, and Wake is where. Waker
	// is 0 if none did, or if the span lasted beyond what was asked for.
	Waker uint64
	Wake  report.Stack
}

// During returns the generations that overlap r.
func (rec *Recording) During(r Range) []*Generation {
	after := func(t clock.Time) int {
		return sort.Search(len(rec.Generations), func(i int) bool { return rec.Generations[i].Start > t })
	}
	from := max(0, after(r.From)-1)
	return rec.Generations[from:max(from, after(r.To))]
}

// Before yields the spans of a goroutine that began before t, latest first. The
// first is cut at t.
func (rec *Recording) Before(goroutine uint64, t clock.Time) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		end := min(t, rec.To)
		var later Span // a span whose beginning is in an earlier generation, if its State is set
		var woken Span // a span whose stack is that of the span before it, likewise
		emit := func(span Span) bool {
			if woken.State != Gone {
				if span.State == Blocked || span.State == Syscall || span.State == Preempted {
					woken.Stack = span.Stack
				}
				if !yield(woken) {
					return false
				}
				woken = Span{}
			}
			if span.State == Woken && span.Stack == nil {
				woken = span
				return true
			}
			if !span.Reason.endedByPeer() {
				span.Waker, span.Wake = 0, nil
			}
			return span.State == Gone || yield(span)
		}

		for _, gen := range slices.Backward(rec.During(Range{rec.From, end - 1})) {
			events := gen.eventsOf(goroutine)
			n := sort.Search(len(events), func(i int) bool { return events[i].At >= end })
			for i := n - 1; i >= 0; i-- {
				event := &events[i]
				span := Span{Range: Range{event.At, end}, State: event.State, Reason: event.Reason, Stack: gen.Stacks[event.Stack]}
				// A generation's last events can be a little later than the next one's start.
				if event.Waker != 0 && i+1 < len(events) && events[i+1].At <= t {
					span.Waker, span.Wake = event.Waker, gen.Stacks[event.Wake]
				}
				if later.State != Gone {
					if continues(span, later) {
						span = joined(span, later)
					} else if !emit(later) {
						return
					}
					later = Span{}
				}
				end = event.At
				if event.Carried {
					later = span
				} else if !emit(span) {
					return
				}
			}
			if len(events) > 0 && !events[0].Carried {
				break // it was born here
			}
		}
		if later.State == Gone || emit(later) {
			emit(Span{})
		}
	}
}

// continues reports whether later, which a generation's start reported, is the
// rest of span. Such a report knows fewer states than events do.
func continues(span, later Span) bool {
	if span.State == Preempted {
		return later.State == Woken || later.State == Blocked && later.Stack == nil
	}
	return span.State == later.State && span.Waker == 0
}

func joined(span, later Span) Span {
	span.To = later.To
	if span.State == Blocked {
		span.Waker, span.Wake = later.Waker, later.Wake
		span.Reason = cmp.Or(span.Reason, later.Reason)
	}
	if span.Stack == nil {
		span.Stack = later.Stack
	}
	return span
}

// Spans returns the spans of a goroutine in order, cut to r, and whether they
// are all: it returns only the last limit.
func (rec *Recording) Spans(goroutine uint64, r Range, limit int) (spans []Span, all bool) {
	if r.Duration() == 0 {
		return nil, true
	}
	events := 0
	for _, gen := range rec.During(r) {
		list := gen.eventsOf(goroutine)
		events += sort.Search(len(list), func(i int) bool { return list[i].At >= r.To }) - sort.Search(len(list), func(i int) bool { return list[i].At >= r.From })
	}
	spans, all = make([]Span, 0, min(events+1, limit)), true
	for span := range rec.Before(goroutine, r.To) {
		if span.To <= r.From {
			break
		}
		if all = len(spans) < limit; !all {
			break
		}
		if span.From = max(span.From, r.From); span.To > span.From {
			spans = append(spans, span)
		}
	}
	slices.Reverse(spans)
	return spans, all
}

// Handovers yields the waits for any mutex that ended during r, latest first, with
// their goroutines.
func (rec *Recording) Handovers(r Range) iter.Seq2[uint64, Span] {
	return func(yield func(uint64, Span) bool) {
		for _, gen := range slices.Backward(rec.During(r)) {
			n := sort.Search(len(gen.Handovers), func(i int) bool { return gen.Handovers[i].At >= r.To })
			for _, h := range slices.Backward(gen.Handovers[:n]) {
				if h.At < r.From {
					return
				}
				for wait := range rec.Before(h.Woken, h.At) {
					if !yield(h.Woken, wait) {
						return
					}
					break
				}
			}
		}
	}
}

// CPUSamples yields when and where the CPU profiler saw a goroutine.
func (rec *Recording) CPUSamples(goroutine uint64, r Range) iter.Seq2[clock.Time, report.Stack] {
	return func(yield func(clock.Time, report.Stack) bool) {
		for _, gen := range rec.During(r) {
			for _, s := range having(gen.CPUSamples, goroutine, func(s CPUSample) uint64 { return s.Goroutine }) {
				if r.From <= s.At && s.At < r.To && !yield(s.At, gen.Stacks[s.Stack]) {
					return
				}
			}
		}
	}
}

// Birth returns the start of a goroutine, if that lies in the recording.
func (rec *Recording) Birth(goroutine uint64) (Birth, bool) {
	for _, gen := range rec.Generations {
		if births := having(gen.Births, goroutine, func(b Birth) uint64 { return b.Goroutine }); len(births) > 0 {
			return births[0], true
		}
	}
	return Birth{}, false
}

// Owner returns the request that a goroutine worked for during most of r. Where
// requests nest, that is the one that began last.
func (rec *Recording) Owner(goroutine uint64, r Range) (found Owner) {
	for _, gen := range rec.During(r) {
		for _, o := range having(gen.Owners, goroutine, func(o Owner) uint64 { return o.Goroutine }) {
			if 2*o.Intersect(r).Duration() > r.Duration() && (found.ID == "" || o.From > found.From) {
				found = o
			}
		}
	}
	return found
}

// Children yields the goroutines that parent started during r, in order.
func (rec *Recording) Children(parent uint64, r Range) iter.Seq[Birth] {
	return func(yield func(Birth) bool) {
		for _, gen := range rec.During(r) {
			first := sort.Search(len(gen.ByParent), func(i int) bool {
				b := &gen.Births[gen.ByParent[i]]
				return b.Parent > parent || b.Parent == parent && b.At >= r.From
			})
			for _, i := range gen.ByParent[first:] {
				birth := gen.Births[i]
				if birth.Parent != parent || birth.At >= r.To {
					break
				}
				if !yield(birth) {
					return
				}
			}
		}
	}
}

func (gen *Generation) eventsOf(goroutine uint64) []Event {
	i, ok := slices.BinarySearch(gen.IDs, goroutine)
	if !ok {
		return nil
	}
	return gen.Events[gen.First[i]:gen.First[i+1]]
}

// having returns the part of a list, sorted by goroutine, that is about one of them.
func having[E any](list []E, goroutine uint64, of func(E) uint64) []E {
	list = list[sort.Search(len(list), func(i int) bool { return of(list[i]) >= goroutine }):]
	return list[:sort.Search(len(list), func(i int) bool { return of(list[i]) > goroutine })]
}
