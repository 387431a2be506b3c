package explain

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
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
	evidence.Range
	goroutine     uint64
	name          string
	before, after report.Stack // the waits, where known
	samples       []workSample
}

// setting is the same for bursts that lead from the same wait to the same wait,
// and so very likely run the same code.
type setting struct {
	name          string
	before, after stack.Key
}

func (b *burst) setting() setting {
	return setting{b.name, stack.KeyOf(b.before), stack.KeyOf(b.after)}
}

// work holds all that was seen of some goroutines while they ran.
type work struct {
	*builder
	bySetting   map[setting][]workSample
	byGoroutine map[uint64][]workSample
	fallbacks   map[setting]report.Stack
}

// workSample is where a running goroutine was at one instant.
type workSample struct {
	At    clock.Time
	Stack report.Stack
}

func newWork(b *builder) *work {
	return &work{b, map[setting][]workSample{}, map[uint64][]workSample{}, map[setting]report.Stack{}}
}

// add collects the samples of a track, and returns its bursts.
func (w *work) add(goroutine uint64, name string, t track) []burst {
	var profiled []workSample
	for at, frames := range t.rec.CPUSamples(goroutine, t.during()) {
		profiled = append(profiled, workSample{at, frames})
	}
	bursts := make([]burst, 0, len(t.spans)/3+1)
	var open *burst
	var before report.Stack
	for _, span := range t.spans {
		if span.State != evidence.Running && span.State != evidence.Preempted && span.State != evidence.Assisting {
			if open != nil {
				open.after, open = w.stacks.Intern(span.Stack), nil
			}
			before = w.stacks.Intern(span.Stack)
			continue
		}
		if open == nil {
			bursts = append(bursts, burst{Range: evidence.Range{From: span.From}, goroutine: goroutine, name: name, before: before})
			open = &bursts[len(bursts)-1]
		}
		open.To = span.To
		if span.State == evidence.Preempted && span.Stack != nil {
			open.samples = append(open.samples, workSample{At: span.From, Stack: span.Stack})
		}
		for ; len(profiled) > 0 && profiled[0].At < span.To; profiled = profiled[1:] {
			if span.State == evidence.Running && profiled[0].At >= span.From {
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
func (w *work) sort() {
	for _, samples := range w.bySetting {
		slices.SortFunc(samples, func(a, b workSample) int { return cmp.Compare(a.At, b.At) })
	}
}

// stacksOf divides r, a part of b in which the goroutine ran, among stacks.
func (w *work) stacksOf(b *burst, r evidence.Range) iter.Seq2[evidence.Range, report.Stack] {
	return func(yield func(evidence.Range, report.Stack) bool) {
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
func (w *work) standIn(b *burst) report.Stack {
	key, middle := b.setting(), (b.From+b.To)/2
	if samples := w.bySetting[key]; len(samples) > 0 {
		return samples[nearest(samples, middle)].Stack
	}
	fallback, ok := w.fallbacks[key]
	if !ok {
		if outer := w.enclosing(b.before, b.after); len(outer) > 0 {
			fallback = append(slices.Clip(outer), stack.UnsampledStack...)
		}
		w.fallbacks[key] = fallback
	}
	if samples := w.byGoroutine[b.goroutine]; len(samples) > 0 && b.Duration() >= longBurst {
		if frames := samples[nearest(samples, middle)].Stack; fallback == nil || stack.IsBelow(frames, fallback[:len(fallback)-1]) {
			return frames
		}
	}
	return fallback
}

// enclosing returns the calls that were surely open all the way from one wait to
// the next.
func (w *work) enclosing(before, after report.Stack) report.Stack {
	n := 0
	for n < len(before) && n < len(after) && before[n] == after[n] {
		n++
	}
	outer := before
	if outer == nil {
		outer = after
	}
	if n < stack.SharedCalls(before, after) {
		n++ // the same function, at two lines
	} else if n == 0 || n == len(before) {
		// Nothing says how far up the stack it went.
		n = min(len(outer), 1+max(0, slices.IndexFunc(outer, func(f *report.Frame) bool { return !w.app.IsLibrary(f) })))
	}
	if n == 0 {
		return nil
	}
	somewhere := *outer[n-1]
	somewhere.Line = 0
	return append(slices.Clip(outer[:n-1]), w.frame(somewhere))
}

// nearest returns the index of the sample nearest to t.
func nearest(samples []workSample, t clock.Time) int {
	i := sort.Search(len(samples), func(i int) bool { return samples[i].At >= t })
	if i == len(samples) || i > 0 && t-samples[i-1].At < samples[i].At-t {
		i--
	}
	return i
}
