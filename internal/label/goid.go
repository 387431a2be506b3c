package label

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
)

// Ref names one goroutine, and is safe to use after it has ended.
type Ref struct {
	ID uint64  // as GoroutineID gives it
	G  uintptr // the address of its descriptor, which is never freed; 0 if unknown
}

// GoroutineID returns the calling goroutine's id, as the execution trace shows
// it. That takes nanoseconds on the fast path of amd64 and arm64, and
// microseconds elsewhere.
func GoroutineID() uint64 { return selfAt(idOffset()).ID }

// Self returns the calling goroutine.
func Self() Ref { return selfAt(idOffset()) }

// Self is the function Self, with fewer cache misses.
func (m *Marker) Self() Ref { return selfAt(m.idOffset) }

func selfAt(idOffset uintptr) Ref {
	if idOffset == 0 {
		return Ref{ID: printedID()}
	}
	g := getg()
	return Ref{uint64(Peek[uintptr](g + idOffset)), g}
}

// G returns the address of the calling goroutine's descriptor, or 0 if unknown.
func G() uintptr {
	if !Fast() {
		return 0
	}
	return getg()
}

func printedID() uint64 {
	var buf [32]byte
	text := bytes.TrimPrefix(buf[:runtime.Stack(buf[:], false)], []byte("goroutine "))
	digits, _, _ := bytes.Cut(text, []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}

// idOffset finds the one word of a goroutine's descriptor that holds its id in
// each of several goroutines. It is 0 if there is none.
var idOffset = sync.OnceValue(func() uintptr {
	if G() == 0 {
		return 0
	}
	var offsets []uintptr
	for offset := word; offset < 32*word; offset += word {
		offsets = append(offsets, offset)
	}
	for range 4 {
		done := make(chan []uintptr)
		go func() { done <- holdingOwnID(offsets) }()
		offsets = <-done
	}
	if len(offsets) != 1 {
		return 0
	}
	return offsets[0]
})

func holdingOwnID(offsets []uintptr) []uintptr {
	defer EndProbe(debug.SetPanicOnFault(true))
	id := printedID()
	return slices.DeleteFunc(offsets, func(offset uintptr) bool { return uint64(Peek[uintptr](getg()+offset)) != id })
}
