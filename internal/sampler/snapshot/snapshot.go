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
	"unsafe"

	"github.com/tailprof/tailprof/internal/label"
)

// Goroutine is one or more goroutines with the same stack and mark.
type Goroutine struct {
	ID     uint64      // 0 in a profile
	Token  label.Token // set in a profile
	Labels uintptr     // the label pointer; 0 on the portable path
	PCs    []uintptr   // innermost first, at most 128
	Count  int
	// Runnable reports that it waits for a CPU. A profile cannot tell.
	Runnable bool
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
