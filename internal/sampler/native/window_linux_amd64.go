package native

import (
	"encoding/binary"

	"github.com/tailprof/tailprof/internal/sampler/native/proc"
)

const firstRead, maxStackBytes = 2 << 10, 256 << 10

// window is a copy of the top of a stack.
type window struct {
	base uint64
	data []byte
	live bool // the thread is blocked, so the copy can grow up to its capacity
}

// Word implements unwind.Stack.
func (w *window) Word(addr uint64) (uint64, bool) {
	at := addr - w.base
	if at >= maxStackBytes {
		return 0, false
	}
	have, need := len(w.data), int(at)+8
	if w.live && need > have {
		want := min(max(need, firstRead, 4*have), cap(w.data))
		w.data = w.data[:have+proc.Memory{}.Read(w.data[have:want], w.base+uint64(have))]
	}
	if need > len(w.data) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(w.data[at:]), true
}
