package refine

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// A trace says exactly when a goroutine ran, but has its stack only where it
// was preempted. The stack of the next wait is no substitute: it would blame a
// sleep for the computing before it.

// A burst this long is real work, and not just the way from one wait to the next.
const longBurst = time.Millisecond

// burst is a goroutine's work between two waits, with any preemptions.
type burst struct {
	history.Range
	goroutine     uint64
	name          string
	before, after report.Stack // the waits, where known
	samples       []history.Sample
}

// setting is the same for bursts that lead from the same wait to the same wait,
// and so very likely run the same code.
type setting struct {
	name          string
	before, after identity
}

func (b *burst) setting() setting { return setting{b.name, identityOf(b.before), identityOf(b.after)} }

// workSamples holds all that was seen of some goroutines while they ran.
type workSamples struct {
	bySetting   map[setting][]history.Sample
	byGoroutine map[uint64][]history.Sample
	fallbacks   map[setting]report.Stack
}

// add collects the samples of a track, and returns its bursts.
func (w *workSamples) add(goroutine uint64, name string, t track) []burst {
	if w.bySetting == nil {
		w.bySetting, w.byGoroutine = map[setting][]history.Sample{}, map[uint64][]history.Sample{}
		w.fallbacks = map[setting]report.Stack{}
	}
	profiled := t.stretch.Samples(goroutine, history.Range{From: t.spans[0].Start, To: t.spans[len(t.spans)-1].End})
	var bursts []burst
	var open *burst
	var before report.Stack
	for _, span := range t.spans {
		if span.State != history.Running && span.State != history.Preempted && span.State != history.Assisting {
			if open != nil {
				open.after, open = span.Stack, nil
			}
			before = span.Stack
			continue
		}
		if open == nil {
			bursts = append(bursts, burst{Range: history.Range{From: span.Start}, goroutine: goroutine, name: name, before: before})
			open = &bursts[len(bursts)-1]
		}
		open.To = span.End
		if span.State == history.Preempted && span.Stack != nil {
			open.samples = append(open.samples, history.Sample{At: span.Start, Stack: span.Stack})
		}
		for ; len(profiled) > 0 && profiled[0].At < span.End; profiled = profiled[1:] {
			if span.State == history.Running && profiled[0].At >= span.Start {
				open.samples = append(open.samples, profiled[0])
			}
		}
	}
	for i := range bursts {
		if b := &bursts[i]; len(b.samples) > 0 {
			w.bySetting[b.setting()] = append(w.bySetting[b.setting()], b.samples...)
			w.byGoroutine[goroutine] = append(w.byGoroutine[goroutine], b.samples...)
		}
	}
	return bursts
}

// sort must follow the last add.
func (w *workSamples) sort() {
	for _, samples := range w.bySetting {
		slices.SortFunc(samples, func(a, b history.Sample) int { return cmp.Compare(a.At, b.At) })
	}
}

// stacksOf divides r, a part of b in which the goroutine ran, among stacks.
func (w *workSamples) stacksOf(b *burst, r history.Range) iter.Seq2[history.Range, report.Stack] {
	return func(yield func(history.Range, report.Stack) bool) {
		if len(b.samples) == 0 {
			yield(r, w.standIn(b))
			return
		}
		for i := nearest(b.samples, r.From); r.Duration() > 0; i++ {
			part := r
			if i+1 < len(b.samples) {
				part.To = max(r.From, min(r.To, (b.samples[i].At+b.samples[i+1].At)/2))
			}
			if !yield(part, b.samples[i].Stack) {
				return
			}
			r.From = part.To
		}
	}
}

// standIn returns the stack for a burst that no sample fell in.
func (w *workSamples) standIn(b *burst) report.Stack {
	key, middle := b.setting(), (b.From+b.To)/2
	if samples := w.bySetting[key]; len(samples) > 0 {
		return samples[nearest(samples, middle)].Stack
	}
	fallback, ok := w.fallbacks[key]
	if !ok {
		if outer := enclosing(b.before, b.after); len(outer) > 0 {
			fallback = append(slices.Clip(outer), stack.UnsampledStack...)
		}
		w.fallbacks[key] = fallback
	}
	if samples := w.byGoroutine[b.goroutine]; len(samples) > 0 && b.Duration() >= longBurst {
		if frames := samples[nearest(samples, middle)].Stack; fallback == nil || isBelow(frames, fallback[:len(fallback)-1]) {
			return frames
		}
	}
	return fallback
}

// enclosing returns the calls that were surely open all the way from one wait to
// the next.
func enclosing(before, after report.Stack) report.Stack {
	n := 0
	for n < len(before) && n < len(after) && before[n] == after[n] {
		n++
	}
	outer := before
	if outer == nil {
		outer = after
	}
	if n < sharedCalls(before, after) {
		n++ // the same function, at two lines
	} else if n == 0 || n == len(before) {
		// Nothing says how far up the stack it went.
		n = min(len(outer), 1+max(0, slices.IndexFunc(outer, func(f *report.Frame) bool { return !stack.IsLibrary(f) })))
	}
	if n == 0 {
		return nil
	}
	somewhere := *outer[n-1]
	somewhere.Line = 0
	return append(slices.Clip(outer[:n-1]), stack.Intern(somewhere))
}

// nearest returns the index of the sample nearest to t.
func nearest(samples []history.Sample, t clock.Time) int {
	i := sort.Search(len(samples), func(i int) bool { return samples[i].At >= t })
	if i == len(samples) || i > 0 && t-samples[i-1].At < samples[i].At-t {
		i--
	}
	return i
}
