package locks

import (
	"runtime/debug"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/code/flow"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// ownedLock is a lock and the package whose code took or released it.
type ownedLock struct {
	Lock
	pkg string
}

func (l ownedLock) mayBe(other ownedLock) bool {
	if l.Addr != 0 && other.Addr != 0 {
		return l.Addr == other.Addr
	}
	return l.Kind == other.Kind && l.Read == other.Read && (l.pkg == other.pkg || l.pkg == "sync")
}

// resolve finds out which lock the first of frames uses. It fails for a method of
// an interface that proves to be no lock's.
func (c *cache) resolve(frames []Frame, u use) (ownedLock, bool) {
	l := ownedLock{Lock{Kind: u.kind, Addr: c.evaluate(frames, u.addr), Key: u.key, Read: u.mode == read, At: u.at}, u.pkg}
	if u.mode != viaInterface {
		return l, true
	}
	method := c.evaluate(frames, u.method)
	if method == 0 || l.Addr == 0 {
		return l, false
	}
	target, ok := c.lockOfMethod(method)
	l.Kind, l.Read = target.kind, target.mode == read
	l.Addr = c.evaluateWith(receiver(l.Addr), target.addr)
	return l, ok && l.Addr != 0
}

// lockOfMethod returns the one lock that the function at entry takes or releases.
func (c *cache) lockOfMethod(entry uintptr) (ref, bool) {
	f := c.functionAt(entry)
	if f.Entry != entry {
		return ref{}, false
	}
	if p := f.primitive; p.action != none {
		return ref{kind: p.kind, mode: p.mode, addr: firstArgument}, p.kind == Mutex
	}
	s := c.summaryOf(f, scope{depth: 1, thorough: true})
	switch {
	case len(s.holds) == 1 && len(s.releases) == 0:
		return s.holds[0].ref, s.holds[0].certain && s.holds[0].kind == Mutex
	case len(s.holds) == 0 && len(s.releases) == 1:
		return s.releases[0], true
	}
	return ref{}, false
}

var firstArgument = flow.Value{Node: &flow.Node{Op: flow.Arg, Reg: x86.AX}}

// receiver is a call of a method, of which only the receiver is known.
type receiver uintptr

func (receiver) FramePointer() uintptr                  { return 0 }
func (r receiver) Argument(reg x86.Reg) (uintptr, bool) { return uintptr(r), reg == x86.AX }

// activation is the first frame of a stack.
type activation struct {
	*cache
	frames []Frame
	hops   int // to callers, so far
}

func (a *activation) FramePointer() uintptr { return a.frames[0].FP }

// Argument asks the caller. After an indirect call, a wrapper that is gone from
// the stack may have changed the arguments.
func (a *activation) Argument(r x86.Reg) (uintptr, bool) {
	const maxHops = 6
	if len(a.frames) < 2 || a.hops == maxHops {
		return 0, false
	}
	call := a.callAt(a.frames[1].PC)
	if call.callee != a.pointAt(a.frames[0].PC).Entry {
		return 0, false
	}
	caller := activation{a.cache, a.frames[1:], a.hops + 1}
	*a, caller = caller, *a
	defer func() { *a = caller }()
	return call.passed[r].Evaluate(a)
}

// evaluate returns the value of a recipe in the first of frames, or 0.
func (c *cache) evaluate(frames []Frame, recipe flow.Value) uintptr {
	c.current = activation{cache: c, frames: frames}
	return c.evaluateWith(&c.current, recipe)
}

func (c *cache) evaluateWith(in flow.Activation, recipe flow.Value) uintptr {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	const minAddress = 1 << 16
	if v, ok := recipe.Evaluate(in); ok && v >= minAddress {
		return v
	}
	return 0
}

// argument returns the first argument of the first of frames, or 0.
func (c *cache) argument(frames []Frame) uintptr {
	return c.evaluate(frames, c.callAt(frames[0].PC).received)
}

// Offsets in sync's types, in a semaphore and in the runtime's channel.
const (
	mutexSema                                = 4
	rwWriterSema, rwReaderSema, rwReaders    = 8, 12, 16
	semaphoreTaken, semaphoreMutex           = 8, 16
	channelCapacity, channelTimer, caseBytes = 8, 32, 16
)

// isTaken reports whether the lock's memory allows that someone holds it.
func isTaken(l Lock) bool {
	switch {
	case l.Kind == Channel:
		return isBuffered(l.Addr)
	case l.Kind == Semaphore:
		return code.Word(l.Addr+semaphoreTaken) != 0
	case l.Read:
		return uint32(code.Word(l.Addr+rwReaders)) != 0
	}
	return code.Word(l.Addr)&1 != 0
}

func isBuffered(channel uintptr) bool {
	return channel != 0 && code.Word(channel+channelCapacity) != 0 && code.Word(channel+channelTimer) == 0
}
