package explain

import (
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// A trace does not say which mutex or pool a goroutine waited for, nor who held
// it. But whoever ended the wait let go of it then, and had held it since its own
// wait for it ended. Stacks say which of its waits that was.
//
// No search goes back past the start of the request's wait, and those waits do not
// overlap. So all searches together read each event about once.

const (
	maxSteps     = 50_000                 // events read for one report
	briefHold    = 500 * time.Microsecond // a goroutine that held for less only passed it on
	maxHandovers = 256                    // searched for the one before a gap in the trail
)

// turn is one goroutine's time with a resource.
type turn struct {
	evidence.Range
	rec      *evidence.Recording
	holder   uint64
	released report.Stack
	paired   bool // see resource
}

// turnsDuring appends the turns that others had during a wait, the latest first.
func (b *builder) turnsDuring(turns []turn, w handedWait) []turn {
	floor := w.part.Start
	for waiter, wait := w.waiter, w.Span; handsOver(wait) && wait.To > floor && b.steps < maxSteps; {
		t := turn{evidence.Range{From: wait.To, To: wait.To}, w.rec, wait.Waker, wait.Wake, false}
		waiter, wait = b.startOf(&t, waiter, wait, floor)
		if part := t.Intersect(rangeOf(w.part)); part.Duration() > 0 && (t.Duration() >= briefHold || t.From == floor) && t.holder != w.waiter {
			t.Range = part
			turns = append(turns, t)
		}
	}
	return turns
}

// startOf finds when the turn began that ended a wait, and returns the wait that
// ended then, if there is one.
func (b *builder) startOf(t *turn, waiter uint64, wait evidence.Span, floor clock.Time) (nextWaiter uint64, next evidence.Span) {
	if lost, ok := lostRace(t.rec, waiter, wait); ok {
		floor, nextWaiter, next = max(floor, lost.To), waiter, lost
	}
	res := b.newResource(wait)
	t.paired = res.paired
	working := wait.To // since when the holder has had a CPU
	for span := range t.rec.Before(wait.Waker, wait.To) {
		if b.steps++; span.To <= floor || b.steps > maxSteps {
			break
		}
		if span.State == evidence.Blocked && res.isWaitedFor(span) {
			t.From = working
			return wait.Waker, span
		}
		if !res.mayBeHeld(span) {
			t.From = working
			break
		}
		if t.From = max(span.From, floor); span.State != evidence.Woken {
			working = t.From
		}
	}
	if next.Waker == 0 && wait.Reason == evidence.Mutex && t.From > floor {
		// The holder never queued: it was spinning when the mutex came free, and
		// then nobody is woken. The trail goes on at the waiter ahead of this one.
		limit := b.steps + maxHandovers
		for goroutine, ahead := range t.rec.Handovers(evidence.Range{From: floor, To: wait.To}) {
			if res.isAt(siteOf(ahead.Stack)) && ahead.From <= max(wait.From, t.rec.From) {
				t.From = max(t.From, ahead.To)
				return goroutine, ahead
			}
			if b.steps++; b.steps == limit {
				break
			}
		}
	}
	return nextWaiter, next
}

// lostRace returns the wait just before this one, if the goroutine was woken from
// it only to find that a newcomer had taken the mutex.
func lostRace(rec *evidence.Recording, waiter uint64, wait evidence.Span) (evidence.Span, bool) {
	if wait.Reason != evidence.Mutex {
		return evidence.Span{}, false
	}
	looked := 0
	for span := range rec.Before(waiter, wait.From) {
		if looked++; span.State == evidence.Blocked || span.State == evidence.Syscall || looked > 16 {
			return span, span.State == evidence.Blocked && slices.Equal(span.Stack, wait.Stack)
		}
	}
	return evidence.Span{}, false
}

// resource is what stacks tell of the thing that a wait was for.
type resource struct {
	app      stack.App
	wait     evidence.Span
	site     *report.Frame // where the waiter asked for it
	releaser report.Stack  // down to the holder's function that let go of it
	// paired: that function is the one that takes it, so it is held only within.
	paired bool
}

func (b *builder) newResource(wait evidence.Span) resource {
	res := resource{app: b.app, wait: wait, site: siteOf(wait.Stack), releaser: stack.Caller(wait.Wake)}
	for n := len(res.releaser); n > 1 && strings.HasPrefix(res.releaser[n-1].Func, res.releaser[n-2].Func+"."); n-- {
		res.releaser = res.releaser[:n-1] // a deferred closure
	}
	res.paired = res.site != nil && res.site.Func == stack.Tip(res.releaser)
	return res
}

func siteOf(frames report.Stack) *report.Frame {
	if len(frames) == 0 {
		return nil
	}
	return frames[len(stack.Caller(frames))-1]
}

// isAt goes by the line, since inlining gives one line many frames.
func (res resource) isAt(site *report.Frame) bool {
	return site != nil && res.site != nil && site.Line == res.site.Line && site.File == res.site.File
}

// isWaitedFor reports whether a wait of the holder was for the resource itself,
// and not for something else while it held it.
func (res resource) isWaitedFor(span evidence.Span) bool {
	site := siteOf(span.Stack)
	switch {
	case site == nil || span.Reason != res.wait.Reason:
		return false
	case res.isAt(site):
		return true
	case span.Waker == 0 || span.Reason != evidence.Mutex && stack.Tip(span.Wake) != stack.Tip(res.wait.Wake):
		return false
	case site.Func == stack.Tip(res.releaser):
		return true
	}
	// Taken in one function and released in another, as by lock and unlock methods.
	takenIn, name := stack.Split(site.Func)
	releasedIn, _ := stack.Split(stack.Tip(res.releaser))
	name = strings.ToLower(name)
	helper := strings.HasSuffix(name, "lock") || strings.Contains(name, "acquire")
	return takenIn == releasedIn && (helper || !stack.IsBelow(span.Stack, res.releaser))
}

// mayBeHeld reports whether the holder can have had the resource during a span.
func (res resource) mayBeHeld(span evidence.Span) bool {
	switch frames := span.Stack; {
	case frames == nil || stack.IsCut(frames) || stack.IsCut(res.releaser) || span.State == evidence.Woken:
		return true
	case span.State == evidence.Preempted:
		// A signal that lands in a function without a frame hides its caller.
		return !res.paired || stack.IsBelow(frames, res.releaser[:len(res.releaser)-1])
	case res.paired:
		return stack.IsBelow(frames, res.releaser)
	default:
		// Nothing is held across a return to the server or to the worker pool.
		return res.app.Place(res.releaser) < 0 || res.app.Place(frames[:stack.SharedCalls(frames, res.releaser)]) >= 0
	}
}
