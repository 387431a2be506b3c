package history

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// Stretch is the history of consecutive generations: within it, every change of
// every goroutine is known. It never changes.
type Stretch struct {
	Range
	segments []*Segment
}

// Join returns the stretch of consecutive segments, the last of which is
// complete up to end.
func Join(segments []*Segment, end clock.Time) *Stretch {
	return &Stretch{Range{segments[0].start, end}, segments}
}

// during returns the segments that overlap r.
func (s *Stretch) during(r Range) []*Segment {
	after := func(t clock.Time) int {
		return sort.Search(len(s.segments), func(i int) bool { return s.segments[i].start > t })
	}
	from := max(0, after(r.From)-1)
	return s.segments[from:max(from, after(r.To))]
}

// Before yields the spans of a goroutine that began before t, latest first. The
// first is cut at t.
func (s *Stretch) Before(goroutine uint64, t clock.Time) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		end := min(t, s.To)
		var later Span // a span whose beginning is in an earlier generation, if its State is set
		var woken Span // a span whose stack is that of the span before it, likewise
		emit := func(span Span) bool {
			if woken.State != gone {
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
			return span.State == gone || yield(span)
		}

		for _, seg := range slices.Backward(s.during(Range{s.From, end - 1})) {
			steps := seg.stepsOf(goroutine)
			n := sort.Search(len(steps), func(i int) bool { return steps[i].at >= end })
			for i := n - 1; i >= 0; i-- {
				st := &steps[i]
				span := Span{Start: st.at, End: end, State: st.state, Reason: st.reason, Stack: seg.stacks[st.stack]}
				// A generation's last events can be a little later than the next one's start.
				if st.waker != 0 && i+1 < len(steps) && steps[i+1].at <= t {
					span.Waker, span.Wake = st.waker, seg.stacks[st.wake]
				}
				if later.State != gone {
					if continues(span, later) {
						span = joined(span, later)
					} else if !emit(later) {
						return
					}
					later = Span{}
				}
				end = st.at
				if st.carried {
					later = span
				} else if !emit(span) {
					return
				}
			}
			if len(steps) > 0 && !steps[0].carried {
				break // it was born here
			}
		}
		if later.State == gone || emit(later) {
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
	span.End = later.End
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
func (s *Stretch) Spans(goroutine uint64, r Range, limit int) (spans []Span, all bool) {
	if r.Duration() == 0 {
		return nil, true
	}
	all = true
	for span := range s.Before(goroutine, r.To) {
		if span.End <= r.From {
			break
		}
		if all = len(spans) < limit; !all {
			break
		}
		if span.Start = max(span.Start, r.From); span.End > span.Start {
			spans = append(spans, span)
		}
	}
	slices.Reverse(spans)
	return spans, all
}

// Handovers yields the waits for any mutex that ended during r, latest first, with
// their goroutines.
func (s *Stretch) Handovers(r Range) iter.Seq2[uint64, Span] {
	return func(yield func(uint64, Span) bool) {
		for _, seg := range slices.Backward(s.during(r)) {
			n := sort.Search(len(seg.handovers), func(i int) bool { return seg.handovers[i].at >= r.To })
			for _, h := range slices.Backward(seg.handovers[:n]) {
				if h.at < r.From {
					return
				}
				for wait := range s.Before(h.woken, h.at) {
					if !yield(h.woken, wait) {
						return
					}
					break
				}
			}
		}
	}
}

// Samples returns what the CPU profiler saw of a goroutine, if it ran.
func (s *Stretch) Samples(goroutine uint64, r Range) []Sample {
	var samples []Sample
	for _, seg := range s.during(r) {
		i := sort.Search(len(seg.samples), func(i int) bool { return seg.samples[i].goroutine >= goroutine })
		for _, sample := range seg.samples[i:] {
			if sample.goroutine != goroutine || sample.at >= r.To {
				break
			}
			if sample.at >= r.From {
				samples = append(samples, Sample{sample.at, seg.stacks[sample.stack]})
			}
		}
	}
	return samples
}

// Birth returns the start of a goroutine, if that lies in the stretch.
func (s *Stretch) Birth(goroutine uint64) (Birth, bool) {
	for _, seg := range s.segments {
		if birth, ok := seg.birthOf(goroutine); ok {
			return birth, true
		}
	}
	return Birth{}, false
}

// Children yields the goroutines that parent started during r, in order.
func (s *Stretch) Children(parent uint64, r Range) iter.Seq[Birth] {
	return func(yield func(Birth) bool) {
		for _, seg := range s.during(r) {
			first := sort.Search(len(seg.byParent), func(i int) bool {
				b := &seg.births[seg.byParent[i]]
				return b.Parent > parent || b.Parent == parent && b.At >= r.From
			})
			for _, i := range seg.byParent[first:] {
				birth := seg.births[i]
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
