//go:build !(linux && amd64)

package native

import (
	"runtime"

	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/stats"
)

type source struct{}

func (source) Sample([]nativehook.Call, []nativehook.ThreadSample) {}
func (source) Close()                                              {}

// Open returns a source that sees nothing.
func Open(set *stats.Set, _ Blocklist) nativehook.Source {
	set.SetSource(sourceName, false, "native stacks need linux/amd64, not "+runtime.GOOS+"/"+runtime.GOARCH)
	return source{}
}

// Attached is a thread that is never sampled.
type Attached struct{ id int }

// Attach accepts any id.
func Attach(id int) (*Attached, error) { return &Attached{id}, nil }

// ID returns the thread's id.
func (a *Attached) ID() int { return a.id }

// Name returns no name.
func (*Attached) Name() string { return "" }

// End does nothing.
func (*Attached) End() {}
