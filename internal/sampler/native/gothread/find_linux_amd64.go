package gothread

import (
	"runtime"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/tailprof/tailprof/internal/label"
)

const (
	maxThreads  = 1 << 16
	maxWrappers = 8 // in a row, which a snapshot leaves out
	maxPins     = 12
)

// Call is a goroutine that is in C or in a system call.
type Call struct {
	Thread int
	Labels uintptr
	m, g   uintptr
}

// Pin is a word of Go's memory and the value that it holds.
type Pin struct{ Addr, Value uintptr }

// Finder finds calls. It is not safe for concurrent use.
type Finder struct {
	*Layout
	inlined map[uintptr][]uintptr // by return address; the program's size bounds it
}

// load reads a word that its owner may be changing. The Go heap is never
// unmapped, but a stale word is no address, so callers use label.EndProbe.
//
//go:norace
//go:nocheckptr
//go:nosplit
func load(addr uintptr) uintptr { return *(*uintptr)(unsafe.Add(nil, addr)) }

// AppendCalls appends the goroutines that are outside Go. Of any other
// thread it reads a few words of memory.
func (f *Finder) AppendCalls(calls []Call) (all []Call) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	all = calls
	for m, n := load(f.allm), 0; m != 0 && n < maxThreads; m, n = load(m+f.alllink), n+1 {
		if g := load(m + f.curg); g != 0 && load(g+f.syscallpc-word) != 0 {
			all = append(all, Call{Thread: int(load(m + f.procid)), Labels: load(g + f.labels), m: m, g: g})
		}
	}
	return all
}

// Match reports whether the goroutine's stack is pcs, as runtime.Callers gives
// them. If so it appends pins, which all hold while the goroutine is in this
// call, or in another from the same place.
func (f *Finder) Match(c Call, pcs []uintptr, pins []Pin) (_ []Pin, ok bool) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	pin := func(addr uintptr) uintptr {
		value := load(addr)
		if len(pins) < maxPins {
			pins = append(pins, Pin{addr, value})
		}
		return value
	}
	if pin(c.m+f.curg) != c.g || pin(c.g+f.labels) != c.Labels || pin(c.g+f.syscallpc-word) == 0 {
		return pins, false
	}
	low, high := load(c.g+gStackLow), load(c.g+gStackHigh)
	ret, fp := pin(c.g+f.syscallpc), load(c.g+f.syscallpc+word)
	for skipped := 0; skipped <= maxWrappers; ret, fp = pin(fp+word), load(fp) {
		before := len(pcs)
		for _, pc := range f.expand(ret) {
			if len(pcs) > 0 && pcs[0] == pc {
				pcs = pcs[1:]
			}
		}
		if len(pcs) == 0 {
			return pins, true
		}
		if fp < low || fp >= high {
			// In a callback from C, the frame pointers lead on to the C stack.
			return pins, fp != 0 && slices.ContainsFunc(pcs[:min(len(pcs), 2)], isCallback)
		}
		if skipped++; len(pcs) < before {
			skipped = 0
		}
	}
	return pins, false
}

func isCallback(pc uintptr) bool {
	name := runtime.FuncForPC(pc - 1).Name()
	return name == "runtime.cgocallback" || name == "runtime.systemstack_switch" || name == "runtime.cgocall" || name == "runtime.goexit"
}

// expand returns the counters that runtime.Callers gives for one return
// address: one more for each inlined call.
func (f *Finder) expand(ret uintptr) []uintptr {
	pcs, ok := f.inlined[ret]
	if ok || runtime.FuncForPC(ret) == nil {
		return pcs
	}
	// Frames adds the callers of an inlined call only if another counter follows.
	frames := runtime.CallersFrames([]uintptr{ret, 0})
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		pcs = append(pcs, frame.PC+1)
	}
	if f.inlined == nil {
		f.inlined = map[uintptr][]uintptr{}
	}
	f.inlined[ret] = pcs
	return pcs
}

// Hold reports whether every pin holds.
func Hold(pins []Pin) (ok bool) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	return !slices.ContainsFunc(pins, func(p Pin) bool { return load(p.Addr) != p.Value })
}
