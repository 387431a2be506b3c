// Package snapshot reads the stacks of goroutines: all at once by the runtime's
// goroutine profile, which works anywhere, or one by one with a Reader.
//
// For a new Go release, compare the functions in link.go and the struct in
// descriptor.go with its runtime, and raise the build constraints here and in
// package label.
package snapshot

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/sampler/code/locks"
)

// Goroutine is one or more goroutines with the same stack and mark.
type Goroutine struct {
	ID, Parent uint64      // 0 in a profile
	Token      label.Token // set in a profile
	Labels     uintptr     // the label pointer; 0 on the portable path
	PCs        []uintptr   // innermost first, at most 128
	Count      int
	// Runnable reports that it waits for a CPU. A profile cannot tell.
	Runnable bool
	Frames   []locks.Frame // the physical frames; nil in a profile
}

// Clone returns a copy that outlasts the Reader's next call.
func (g Goroutine) Clone() *Goroutine {
	g.PCs, g.Frames = slices.Clone(g.PCs), slices.Clone(g.Frames)
	return &g
}

// PCsFrom returns the stack as it was at an earlier call, by its return address,
// in the innermost frame of that call's function.
func (g *Goroutine) PCsFrom(ret uintptr) []uintptr {
	entry := runtime.FuncForPC(ret - 1).Entry()
	inFunction := func(pc uintptr) bool { f := runtime.FuncForPC(pc - 1); return f != nil && f.Entry() == entry }
	var pcs []uintptr
	// Frames adds the callers of an inlined call only if another counter follows.
	for frames, more := runtime.CallersFrames([]uintptr{ret, 0}), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		pcs = append(pcs, f.PC+1)
	}
	callers := g.PCs[max(0, slices.IndexFunc(g.PCs, inFunction)):]
	for len(callers) > 0 && inFunction(callers[0]) {
		callers = callers[1:]
	}
	return append(pcs, callers...)
}

// Profile calls visit for the goroutines of the process, marked or not, as they
// were when it began. The receiver may keep their stacks. It stops the world twice.
func Profile(m *label.Marker, visit func(Goroutine)) error {
	if label.Fast() {
		return takeFast(m, visit)
	}
	return takePortable(m, visit)
}

type stackRecord struct{ pcs []uintptr }

func takeFast(m *label.Marker, visit func(Goroutine)) error {
	n := runtime.NumGoroutine()
	for range 4 {
		room := n + n/16 + 32
		records, labels := make([]stackRecord, room), make([]unsafe.Pointer, room)
		var ok bool
		if n, ok = goroutineProfile(records, labels); !ok {
			continue
		}
		for i, r := range records[:n] {
			if len(r.pcs) == 0 {
				continue
			}
			visit(Goroutine{Token: m.TokenAt(uintptr(labels[i])), Labels: uintptr(labels[i]), PCs: r.pcs, Count: 1})
		}
		runtime.KeepAlive(labels)
		return nil
	}
	return errors.New("goroutines were started faster than a snapshot could make room")
}
