// Package label marks goroutines with pprof labels, and tells their ids.
//
// Its fast path links to the runtime's internals. That is built for tested Go
// releases only, and used only if a self-test passes. Otherwise, or with the
// build tag tailprof_portable, the public API does the job.
package label

import (
	"context"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"
)

// fastPathError is why the fast path is not in use.
var fastPathError = sync.OnceValue(selfTest)

// Fast reports whether the fast path is in use.
func Fast() bool { return fastPathError() == nil }

// WhyNotFast returns why the fast path is not in use, or nil.
func WhyNotFast() error { return fastPathError() }

// Token tells the goroutines of one Mark from all others. Zero is no mark.
type Token uint64

// Marker owns one label key, so that several can mark the same goroutine. Its
// zero value finds no token.
type Marker struct {
	key string
	// Copies, which save a request the cache misses of asking.
	fast     bool
	idOffset uintptr

	serial atomic.Uint64
}

// Keys are reused, since tools make a series of each one that they see.
var keysInUse sync.Map

// NewMarker returns a marker with the first free key of "tailprof", "tailprof_2"...
func NewMarker() *Marker {
	for n := 1; ; n++ {
		m := &Marker{key: "tailprof", fast: Fast(), idOffset: idOffset()}
		if n > 1 {
			m.key += "_" + strconv.Itoa(n)
		}
		if _, taken := keysInUse.LoadOrStore(m.key, m); !taken {
			// Goroutines may still bear marks of the key's last owner.
			m.serial.Store(generations.Add(1) << 48)
			return m
		}
	}
}

var generations atomic.Uint64

// Release frees the marker's key.
func (m *Marker) Release() { keysInUse.CompareAndDelete(m.key, m) }

// Key returns the label's key.
func (m *Marker) Key() string { return m.key }

// TokenAt returns the token in a goroutine's label pointer, on the fast path.
func (m *Marker) TokenAt(labels uintptr) Token {
	if labels == 0 {
		return 0
	}
	return findToken(labels, m.key)
}

// Mark is a set of labels with a token in it. As a context it is its parent with
// those labels, so that pprof.Do keeps the mark. A goroutine that bears the mark
// keeps neither the Mark nor the parent alive.
type Mark struct {
	context.Context
	set   unsafe.Pointer // the runtime's form of the labels; nil on the portable path
	token Token
}

// Mark returns a new mark that also has the labels of parent and, on the fast
// path, those of the calling goroutine.
func (m *Marker) Mark(parent context.Context) Mark {
	if m.fast {
		return m.markFast(parent)
	}
	token := m.serial.Add(1)
	return Mark{Context: pprof.WithLabels(parent, pprof.Labels(m.key, strconv.FormatUint(token, 16))), token: Token(token)}
}

// Token returns what snapshots show for goroutines that bear the mark.
func (k *Mark) Token() Token { return k.token }

// Value implements context.Context.
func (k *Mark) Value(key any) any {
	if k.set != nil {
		if labels := labelsValue(key, k.set); labels != nil {
			return labels
		}
	}
	return k.Context.Value(key)
}

// Saved is the labels that a goroutine had.
type Saved struct {
	set unsafe.Pointer
	ctx context.Context
}

// Apply marks the calling goroutine, and the goroutines that it starts from now
// on. The portable path cannot read a goroutine's labels, so it takes them to
// be those of before.
func (k *Mark) Apply(before context.Context) Saved {
	if k.set == nil {
		pprof.SetGoroutineLabels(k.Context)
		return Saved{ctx: before}
	}
	saved := Saved{set: getLabels()}
	setLabels(k.set)
	return saved
}

// Restore gives the calling goroutine its labels back.
func (s Saved) Restore() {
	if s.ctx != nil {
		pprof.SetGoroutineLabels(s.ctx)
	} else {
		setLabels(s.set)
	}
}

// Pointer returns the calling goroutine's label pointer, or 0 if not Fast.
func Pointer() uintptr {
	if !Fast() {
		return 0
	}
	return uintptr(getLabels())
}
