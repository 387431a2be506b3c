package native

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"unsafe"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/native/gothread"
	"github.com/tailprof/tailprof/internal/sampler/native/proc"
)

// Attached is one thread's time with one request. It holds no resource.
type Attached struct {
	id      int
	name    string
	started uint64
	// The signal handler watches it, so that it captures nothing of the thread's
	// next job. It is random, since the memory may be reused; 0 once ended.
	token atomic.Uintptr
}

// Attach identifies the thread that has the id now.
func Attach(id int) (*Attached, error) {
	files, err := proc.OpenThread(id)
	var stat proc.Stat
	if err == nil {
		stat, err = files.Stat()
		files.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("no thread %d in this process: %w", id, err)
	}
	a := &Attached{id: id, name: safe.Clip(stat.Name, 64), started: stat.Started}
	a.token.Store(uintptr(rand.Uint64() | 1))
	return a, nil
}

// ID returns the thread's id.
func (a *Attached) ID() int { return a.id }

// Name returns the name that the thread had when it was attached.
func (a *Attached) Name() string { return a.name }

// End stops the sampling of a.
func (a *Attached) End() { a.token.Store(0) }

func (a *Attached) pin() gothread.Pin {
	return gothread.Pin{Addr: uintptr(unsafe.Pointer(&a.token)), Value: a.token.Load()}
}
