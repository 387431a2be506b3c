package snapshot

import (
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/sampler/code/locks"
)

const (
	word      = 8
	maxFrames = 128 // as in a profile
	maxCalls  = 2 * maxFrames
)

// Result says what a Reader found.
type Result uint8

// The values of [Result].
const (
	Gone       Result = iota // the goroutine has ended, or not yet begun
	Running                  // it is on a CPU, or was during the reading
	Unreadable               // its frame pointers lead off its stack, as in a callback from C
	Read
)

// Reader reads the stack of one goroutine by its frame pointers, at a cost that
// does not grow with the process. It stops nothing and writes nothing. The
// goroutine may wake or have its stack moved meanwhile, so every address is
// checked, faults are caught, and a stack counts only if two readings agree.
//
// A Reader is not safe for concurrent use, and CanRead must hold.
type Reader struct {
	first, second [maxCalls]locks.Frame
	calls         [1 + maxCalls]uintptr // after the number of frames for expandCalls to skip
	pcs           [maxFrames]uintptr
}

// Read returns a goroutine, whose stack is valid until the next call. Unless it
// is Gone, it has its labels.
func (r *Reader) Read(ref label.Ref) (g Goroutine, result Result) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	d := load(ref.G)
	status := d.status &^ statusScanned
	if d.id != ref.ID || status == statusRunnable && d.fp == 0 && d.syscallSP == 0 {
		return g, Gone
	}
	g = Goroutine{ID: ref.ID, Parent: d.parent, Labels: d.labels, Count: 1, Runnable: status == statusRunnable}
	switch status {
	case statusRunning:
		return g, Running
	case statusRunnable, statusSyscall, statusWaiting, statusPreempted, statusLeaked:
	default:
		return g, Gone
	}

	result = Running // should its stack be gone from under us
	frames, whole := d.walk(r.first[:0])
	again, _ := d.walk(r.second[:0])
	if now := load(ref.G); !slices.Equal(frames, again) || now.id != d.id || now.switches != d.switches ||
		now.fp != d.fp || now.syscallSP != d.syscallSP || now.stackLow != d.stackLow || len(frames) == 0 {
		return g, Running
	}
	if !whole {
		return g, Unreadable
	}
	calls := r.calls[:1]
	for _, f := range frames {
		calls = append(calls, f.PC)
	}
	g.PCs, g.Frames = r.pcs[:expandCalls(r.pcs[:], calls)], frames
	return g, Read
}

// walk appends the physical frames, innermost first.
func (d *descriptor) walk(frames []locks.Frame) (_ []locks.Frame, whole bool) {
	pc, fp := d.pc, d.fp
	if d.syscallSP != 0 {
		pc, fp = d.syscallPC, d.syscallFP
	}
	if fp == 0 {
		return frames, false
	}
	if d.inPrologue && d.sp >= d.stackLow && d.sp < d.stackHigh {
		frames, pc = append(frames, locks.Frame{PC: pc}), label.Peek[uintptr](d.sp)
	}
	for low := d.stackLow; ; low, fp = fp+word, label.Peek[uintptr](fp) {
		if frames = append(frames, locks.Frame{PC: pc, FP: fp}); fp == 0 || len(frames) >= cap(frames)-1 {
			return frames, fp != 0 || runtime.FuncForPC(pc).Name() == "runtime.goexit"
		}
		if fp < low || fp >= d.stackHigh-word {
			return frames, false
		}
		signalled := len(frames) <= 2 && d.async && runtime.FuncForPC(pc).Name() == "runtime.asyncPreempt"
		if pc = label.Peek[uintptr](fp + word); signalled {
			// That is where it was, and no return address. In a function without a
			// frame, the frame pointer is still the caller's.
			if pc++; returnsFrom(label.Peek[uintptr](fp+2*word), pc-1) {
				frames, pc = append(frames, locks.Frame{PC: pc}), label.Peek[uintptr](fp+2*word)
			}
		}
	}
}

// returnsFrom reports whether ret follows a direct call of the function at pc.
func returnsFrom(ret, pc uintptr) bool {
	const callLength = 5
	callee := runtime.FuncForPC(pc)
	if callee == nil || runtime.FuncForPC(ret) == nil || label.Peek[byte](ret-callLength) != 0xe8 {
		return false
	}
	return ret+uintptr(int32(label.Peek[uintptr](ret-callLength+1))) == callee.Entry()
}

// StopTheWorld preempts every running goroutine, and lets it go on at once. Its
// thread takes some tens of microseconds to wake, in which a Reader can have its
// stack. A trace records that stack too. Asking for the goroutine profile with too
// little room does this and nothing else.
func StopTheWorld() {
	var room [1]runtime.StackRecord
	runtime.GoroutineProfile(room[:])
}
