// Package locks tells from a goroutine's stack which locks it holds and which it
// waits for. A Go mutex records no owner, but a function's machine code shows
// where it locks and unlocks, and its frame shows which lock that was.
//
// A lock counts as held only where it is held on every path through the
// function. So these are missed: a lock that was taken under a condition, one of
// several taken in a loop, and one that another goroutine took and handed over.
// So is a semaphore whose Acquire was inlined by profile-guided optimization.
// An unlock is missed if it lies more than three calls deep, behind a function
// value from elsewhere, or in another package under a name that does not suggest
// one. The package finds nothing but on amd64.
package locks

import (
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/tailprof/tailprof/internal/label"
)

// Frame is a physical frame. A stack has the innermost first.
type Frame struct {
	PC uintptr // the return address into the function, or where it was preempted
	FP uintptr // the function's own frame pointer, or 0 if that is unknown
}

// Kind is what sort of thing a Lock is.
type Kind uint8

// The kinds of lock.
const (
	Mutex     Kind = iota // sync.Mutex or sync.RWMutex
	Semaphore             // golang.org/x/sync/semaphore.Weighted
	Channel               // a buffered channel that is sent to and then received from, or the reverse
)

// Lock is one hold of a lock, or one wait for it.
type Lock struct {
	Kind Kind
	// Addr is the address of the mutex, semaphore or channel, or 0 if it is unknown.
	Addr uintptr
	// Key is what the code alone tells: a global's address, or the package and
	// the field's offset. Different locks may share one, so it only stands in
	// for an Addr that is missing. It is empty if unknown.
	Key string
	// Read is set for RLock.
	Read bool
	// BlocksOthers is set by Awaited for the one writer that is next, and waits
	// for readers to leave. It holds nothing, but all who come later wait for it.
	BlocksOthers bool
	// At is the return address of the call that took the lock or waits for it, in
	// the function that asked. sync's own functions may be inlined there.
	At uintptr
}

const supported = runtime.GOARCH == "amd64"

// Held returns the locks that a goroutine has taken and not released, outermost
// first. It leaves out one whose memory shows that nobody holds it now. The
// answer is good only if the frames are still the goroutine's afterwards: it may
// have woken, or the collector may have moved its stack.
func Held(frames []Frame) []Lock {
	if !supported {
		return nil
	}
	defer label.EndProbe(debug.SetPanicOnFault(true))
	defer program.begin().end()
	var held []ownedLock
	for i, frame := range slices.Backward(frames) {
		at := program.pointWithSite(frame.PC)
		if at.role == unwinds || at.role == waitsOnCond && frame.FP == 0 {
			held = held[:0] // any of them may have been released
		}
		if at.site == nil {
			continue
		}
		for _, u := range at.releases {
			if released, ok := program.resolve(frames[i:], u); ok {
				held = slices.DeleteFunc(held, released.mayBe)
			}
		}
		for _, u := range at.holds {
			if l, ok := program.resolve(frames[i:], u); ok && (l.Addr == 0 && l.Kind != Channel || isTaken(l.Lock)) {
				held = append(held, l)
			}
		}
	}
	if program.overworked() {
		return nil
	}
	var locks []Lock
	for _, l := range held {
		locks = append(locks, l.Lock)
	}
	return locks
}

// Awaited returns the lock that a goroutine is blocked on. Any wait for one
// buffered channel outside the standard library counts: only a holder shows that it serves as a semaphore.
func Awaited(frames []Frame) (Lock, bool) {
	if !supported {
		return Lock{}, false
	}
	defer label.EndProbe(debug.SetPanicOnFault(true))
	defer program.begin().end()
	var (
		lock  Lock
		found bool
		sema  uintptr
	)
	for i, frame := range frames {
		at := program.pointAt(frame.PC)
		switch p := at.primitive; {
		case at.role == parksOnSema:
			sema = program.argument(frames[i:])
		case p.waits():
			if !found || p.kind == Semaphore {
				lock, found = Lock{Kind: p.kind, Read: p.mode == read, BlocksOthers: p.blocksOthers}, true
			}
			if lock.Addr == 0 && p.kind == lock.Kind && p.kind != Channel {
				if sema == 0 || p.action != wait {
					sema = program.argument(frames[i:])
				}
				if sema != 0 {
					lock.Addr, sema = sema-uintptr(p.offset), 0
				}
			}
		case at.role == ordinary || at.role == waitsOnCond:
			if !found || lock.Kind == Channel && at.standard {
				return Lock{}, false
			}
			return program.askedFor(lock, frames[i:], program.pointWithSite(frame.PC).site)
		}
	}
	return Lock{}, false
}

// askedFor completes lock from the frame that asked for it.
func (c *cache) askedFor(lock Lock, frames []Frame, at *site) (Lock, bool) {
	lock.At = frames[0].PC
	var candidates []Lock
	if at != nil {
		for _, u := range at.awaits {
			if l, ok := c.resolve(frames, u); ok && l.Kind == lock.Kind && (l.Kind != Channel || isBuffered(l.Addr)) {
				if candidates = append(candidates, l.Lock); u.paired {
					candidates = []Lock{l.Lock}
					break
				}
			}
		}
	}
	if len(candidates) != 1 {
		return lock, lock.Kind != Channel
	}
	if lock.Key = candidates[0].Key; lock.Addr == 0 {
		lock.Addr = candidates[0].Addr
	}
	return lock, true
}

// AppendFrames appends the physical frames of a stack as runtime.Callers gives
// it. Without frame pointers, an Addr is known only if it follows from globals.
func AppendFrames(frames []Frame, pcs []uintptr) []Frame {
	if !supported {
		return frames
	}
	defer label.EndProbe(debug.SetPanicOnFault(true))
	defer program.begin().end()
	var inner point
	for _, pc := range pcs {
		at := program.pointAt(pc)
		if !inner.inlined || inner.function != at.function {
			frames = append(frames, Frame{PC: pc})
		}
		inner = at
	}
	return frames
}
