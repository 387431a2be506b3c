// Package snapshot reads the stacks of goroutines, with their marks.
package snapshot

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/tailprof/tailprof/internal/label"
)

// Goroutine is one or more goroutines with the same stack and mark.
type Goroutine struct {
	Token  label.Token
	Labels uintptr   // the label pointer; 0 on the portable path
	PCs    []uintptr // innermost first, at most 128; the receiver may keep it
	Count  int
}

// Path says in words which path is in use, and why.
func Path() string {
	if err := label.WhyNotFast(); err != nil {
		return "portable snapshots, at several times the cost: " + err.Error()
	}
	return "fast snapshots"
}

// Take calls visit for the goroutines of the process, marked or not, as they
// were when it began. It stops the world twice.
func Take(m *label.Marker, visit func(Goroutine)) error {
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
