package snapshot

import (
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/label"
)

// A glance reads the stack of one waiting goroutine by its frame pointers, so
// its cost does not grow with the process. It stops nothing and writes nothing.
// The goroutine may wake or have its stack moved meanwhile, so every address is
// checked, and a stack counts only if two readings agree.

// Offsets in the runtime's descriptor of a goroutine on amd64, which is never freed.
const (
	gStackLow, gStackHigh              = 0, 8
	gSchedPC, gSchedG, gSchedFP        = 64, 72, 96 // the runtime clears the last while it runs
	gSyscallSP, gSyscallPC, gSyscallFP = 104, 112, 120
	gID                                = 152
)

const (
	word      = 8
	maxFrames = 128 // as in a snapshot
	maxCalls  = 2 * maxFrames
)

// parkedPC is where every parked goroutine stands. CanGlance sets it.
var parkedPC uintptr

// Glancer takes glances. It is not safe for concurrent use.
type Glancer struct {
	// The first word of each is the number of frames for expandCalls to skip.
	first, second [1 + maxCalls]uintptr
	frames        [maxFrames]uintptr
}

// Glance returns the stack of a goroutine that is parked or in a system call, as
// a snapshot has it, or none if the goroutine is running. The stack is valid
// until the next call. ok is false if nothing can be said. CanGlance must hold.
func (gl *Glancer) Glance(ref label.Ref) (pcs []uintptr, ok bool) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	calls, ok := walk(ref, gl.first[:1])
	again, okAgain := walk(ref, gl.second[:1])
	if !ok || !okAgain || !slices.Equal(calls, again) {
		return nil, false
	}
	if len(calls) == 1 {
		return nil, true
	}
	return gl.frames[:expandCalls(gl.frames[:], calls)], true
}

// walk appends the return addresses, innermost first.
func walk(ref label.Ref, calls []uintptr) (_ []uintptr, ok bool) {
	if uint64(field(ref, gID)) != ref.ID {
		return nil, false
	}
	pc, top := waitingAt(ref)
	if top == 0 {
		return calls, true
	}
	fp := top
	low, high := field(ref, gStackLow), field(ref, gStackHigh)
	for calls = append(calls, pc); fp != 0 && len(calls) < cap(calls); {
		if fp < low || fp >= high-word {
			return nil, false // as in a callback from C
		}
		calls = append(calls, label.Peek[uintptr](fp+word))
		low, fp = fp+word, label.Peek[uintptr](fp)
	}
	if _, still := waitingAt(ref); still != top {
		return nil, false
	}
	return calls, fp != 0 || runtime.FuncForPC(calls[len(calls)-1]).Name() == "runtime.goexit"
}

// waitingAt returns the innermost frame, whose pointer is 0 unless the goroutine
// waits. Where it was preempted, frame pointers may skip a caller.
func waitingAt(ref label.Ref) (pc, fp uintptr) {
	if field(ref, gSyscallSP) != 0 {
		return field(ref, gSyscallPC), field(ref, gSyscallFP)
	}
	if pc = field(ref, gSchedPC); pc != parkedPC {
		return 0, 0
	}
	return pc, field(ref, gSchedFP)
}

func field(ref label.Ref, offset uintptr) uintptr { return label.Peek[uintptr](ref.G + offset) }

// CanGlance returns why glances do not work in this process, or nil.
var CanGlance = sync.OnceValue(func() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" || !label.Fast() {
		return errors.New("they need Linux, amd64 and fast snapshots")
	}
	if self := label.Self(); uint64(field(self, gID)) != self.ID || field(self, gSchedG) != self.G || !glanceMatchesCallers() {
		return errors.New("the self-test failed on " + runtime.Version())
	}
	return nil
})

func glanceMatchesCallers() bool {
	var callers [8]uintptr
	var depth int
	witness, release := make(chan label.Ref), make(chan struct{})
	defer close(release)
	go func() { waitBelowCallers(&callers, &depth, witness, release) }()
	ref, gl := <-witness, new(Glancer)
	for range 5000 { // until it has parked
		if pc := field(ref, gSchedPC); runtime.FuncForPC(pc).Name() == "runtime.gopark" {
			parkedPC = pc
		}
		if pcs, _ := gl.Glance(ref); len(pcs) > depth {
			return slices.Equal(pcs[len(pcs)-depth:], callers[:depth])
		}
		time.Sleep(100 * time.Microsecond)
	}
	return false
}

//go:noinline
func waitBelowCallers(callers *[8]uintptr, depth *int, witness chan<- label.Ref, release <-chan struct{}) {
	*depth = runtime.Callers(2, callers[:])
	witness <- label.Self()
	<-release
}
