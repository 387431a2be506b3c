package refine

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// A trace does not say which mutex or pool a goroutine waited for, nor who held
// it. But whoever ended the wait let go of it then, and had held it since its own
// wait for it ended. Stacks say which of its waits that was.

const (
	maxHolds     = 20_000                 // remembered, and so the longest queue that is followed
	holdSize     = 200                    // bytes, with the map's
	briefHold    = 500 * time.Microsecond // a goroutine that held for less only passed it on
	maxHandovers = 256                    // searched for the one before a gap in the trail
	// Searches stop at a multiple of this, so that requests can share their results.
	floorStep = 250 * time.Millisecond
)

// Holds remembers who held what, so that a queue of n requests is followed once
// and not n times. Its zero value is ready, and safe for concurrent use.
type Holds struct {
	mu     sync.Mutex
	byWait map[waitKey]*hold
	size   int64
}

type waitKey struct {
	waiter     uint64
	end, floor clock.Time
}

// hold is one goroutine's turn with a resource.
type hold struct {
	history.Range
	holder   uint64
	released report.Stack
	earlier  *hold // the last turn before it that was not brief

	activity []report.Interval // the holder's, once asked for
}

// Size returns the memory held, in bytes.
func (h *Holds) Size() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.size
}

// Reset frees the memory held.
func (h *Holds) Reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byWait, h.size = nil, 0
}

// ending returns the turn that ended a wait, linked to those before it as far
// back as since. The caller holds h.mu.
func (h *Holds) ending(s *history.Stretch, waiter uint64, wait history.Span, since clock.Time) *hold {
	if h.byWait == nil || h.size > maxHolds*holdSize {
		h.byWait, h.size = map[waitKey]*hold{}, 0
	}
	floor := max(s.From, since.Truncate(floorStep))
	var found []*hold // latest first
	var known *hold
	for wait.Waker != 0 && wait.End > floor && len(found) < maxHolds {
		key := waitKey{waiter, wait.End, floor}
		if known = h.byWait[key]; known != nil {
			break
		}
		var turn *hold
		turn, waiter, wait = turnBefore(s, waiter, wait, floor)
		h.byWait[key] = turn
		h.size += holdSize
		found = append(found, turn)
	}
	for _, turn := range slices.Backward(found) {
		if turn.earlier = known; known != nil && known.Duration() < briefHold {
			turn.earlier = known.earlier
		}
		known = turn
	}
	return known
}

// turnBefore returns the turn that ended a wait, and the wait that ended as the
// turn began, if there is one.
func turnBefore(s *history.Stretch, waiter uint64, wait history.Span, floor clock.Time) (turn *hold, nextWaiter uint64, next history.Span) {
	turn = &hold{Range: history.Range{From: wait.End, To: wait.End}, holder: wait.Waker, released: wait.Wake}
	if lost, ok := lostRace(s, waiter, wait); ok {
		floor, nextWaiter, next = max(floor, lost.End), waiter, lost
	}
	if len(wait.Wake) == 0 || isPlumbing(wait.Wake[0].Func) || calls(wait.Wake, "context.(*cancelCtx).cancel") {
		return turn, 0, history.Span{}
	}

	res := newResource(wait)
	working := wait.End // since when the holder has had a CPU
	for span := range s.Before(wait.Waker, wait.End) {
		if span.End <= floor {
			break
		}
		if span.State == history.Blocked && res.isWaitedFor(span) {
			turn.From = working
			return turn, wait.Waker, span
		}
		if !res.mayBeHeld(span) {
			turn.From = working
			break
		}
		turn.From = max(span.Start, floor)
		if span.State != history.Woken {
			working = turn.From
		}
	}
	if next.Waker == 0 && wait.Reason == history.Mutex && turn.From > floor {
		// The holder never queued: it was spinning when the mutex came free, and
		// then nobody is woken. The trail goes on at the waiter ahead of this one.
		looked := 0
		for goroutine, ahead := range s.Handovers(history.Range{From: floor, To: wait.End}) {
			if res.isAt(siteOf(ahead.Stack)) && ahead.Start <= max(wait.Start, s.From) {
				turn.From = max(turn.From, ahead.End)
				return turn, goroutine, ahead
			}
			if looked++; looked == maxHandovers {
				break
			}
		}
	}
	return turn, nextWaiter, next
}

// lostRace returns the wait just before this one, if the goroutine was woken from
// it only to find that a newcomer had taken the mutex.
func lostRace(s *history.Stretch, waiter uint64, wait history.Span) (history.Span, bool) {
	if wait.Reason != history.Mutex {
		return history.Span{}, false
	}
	looked := 0
	for span := range s.Before(waiter, wait.Start) {
		if looked++; span.State == history.Blocked || span.State == history.Syscall || looked > 16 {
			return span, span.State == history.Blocked && slices.Equal(span.Stack, wait.Stack)
		}
	}
	return history.Span{}, false
}

// resource is what stacks tell of the thing that a wait was for.
type resource struct {
	wait     history.Span
	site     *report.Frame // where the waiter asked for it
	releaser report.Stack  // down to the holder's function that let go of it
	// paired: that function is the one that takes it, so it is held only within.
	paired bool
}

func newResource(wait history.Span) resource {
	res := resource{wait: wait, site: siteOf(wait.Stack), releaser: caller(wait.Wake)}
	for n := len(res.releaser); n > 1 && strings.HasPrefix(res.releaser[n-1].Func, res.releaser[n-2].Func+"."); n-- {
		res.releaser = res.releaser[:n-1] // a deferred closure
	}
	res.paired = res.site != nil && res.site.Func == tip(res.releaser)
	return res
}

func siteOf(frames report.Stack) *report.Frame {
	if len(frames) == 0 {
		return nil
	}
	return frames[len(caller(frames))-1]
}

// isAt goes by the line, since inlining gives one line many frames.
func (res resource) isAt(site *report.Frame) bool {
	return site != nil && res.site != nil && site.Line == res.site.Line && site.File == res.site.File
}

// isWaitedFor reports whether a wait of the holder was for the resource itself,
// and not for something else while it held it.
func (res resource) isWaitedFor(span history.Span) bool {
	site := siteOf(span.Stack)
	switch {
	case site == nil || span.Reason != res.wait.Reason:
		return false
	case res.isAt(site):
		return true
	case span.Waker == 0 || span.Reason != history.Mutex && tip(span.Wake) != tip(res.wait.Wake):
		return false
	case site.Func == tip(res.releaser):
		return true
	}
	// Taken in one function and released in another, as by lock and unlock methods.
	takenIn, name := stack.Split(site.Func)
	releasedIn, _ := stack.Split(tip(res.releaser))
	name = strings.ToLower(name)
	helper := strings.HasSuffix(name, "lock") || strings.Contains(name, "acquire")
	return takenIn == releasedIn && (helper || !isBelow(span.Stack, res.releaser))
}

// mayBeHeld reports whether the holder can have had the resource during a span.
func (res resource) mayBeHeld(span history.Span) bool {
	switch frames := span.Stack; {
	case frames == nil || isCut(frames) || isCut(res.releaser) || span.State == history.Woken:
		return true
	case span.State == history.Preempted:
		// A signal that lands in a function without a frame hides its caller.
		return !res.paired || isBelow(frames, res.releaser[:len(res.releaser)-1])
	case res.paired:
		return isBelow(frames, res.releaser)
	default:
		// Nothing is held across a return to the server or to the worker pool.
		return stack.Application(res.releaser) < 0 || stack.Application(frames[:sharedCalls(frames, res.releaser)]) >= 0
	}
}
