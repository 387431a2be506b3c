// Package nativehook is where the samplers meet sampler/native, which they must
// not import: it may need a C compiler.
package nativehook

import (
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

// Plugin is what the public sampler.Native embeds. It has no exported method, so
// it is no part of the API.
type Plugin struct{ open func(*stats.Set) Source }

func (p *Plugin) hook() *Plugin { return p }

// Native is a *sampler.Native.
type Native interface{ hook() *Plugin }

// Install has open make the sources of n.
func Install(n Native, open func(*stats.Set) Source) { n.hook().open = open }

// Open starts native sampling for one profiler or guard, or returns nil. What
// does not work, it reports to the set as the source "native".
func Open(n Native, set *stats.Set) Source {
	if open := n.hook().open; open != nil {
		return open(set)
	}
	set.SetSource("native", false, "Config.Native is a zero value; make it with New of package sampler/native")
	return nil
}

// Source samples native stacks. One goroutine at a time calls it.
type Source interface {
	// Sample fills in what it can see right after a goroutine snapshot. It is
	// called only when there is something to look at.
	Sample(calls []Call, threads []ThreadSample)
	Close()
}

// Sample is a native stack at one moment. Its zero value means "not seen".
type Sample struct {
	Stack  Stack // nil where only the state is known
	State  report.State
	Reason string // the system call, if blocked in one
}

// Stack is a native stack that is named only when a report needs it. Equal
// stacks should be equal under ==.
type Stack interface {
	// Frames returns the frames, outermost first. It is safe for concurrent use.
	Frames() report.Stack
}

// Call is a goroutine of interest whose innermost frame is runtime.cgocall.
type Call struct {
	Labels uintptr   // its label pointer; 0 on the portable snapshot path
	PCs    []uintptr // its Go stack, innermost first, as runtime.Callers gives it
	Sample           // the result
}

// Thread is a native thread that was attached to a request.
type Thread interface {
	ID() int
	Name() string
}

// ThreadSample is an attached thread at one moment.
type ThreadSample struct {
	Thread Thread
	Sample // the result
}
