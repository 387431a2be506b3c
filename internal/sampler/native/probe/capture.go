package probe

import "github.com/tailprof/tailprof/internal/sampler/native/unwind"

// Capture is a thread at one moment.
type Capture struct {
	Regs  unwind.Regs
	Base  uint64 // the address that Stack was copied from
	Stack []byte
}
