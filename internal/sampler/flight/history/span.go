// Package history decodes trace generations into what each goroutine did when.
package history

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// State is what a goroutine was doing.
type State uint8

// The values of [State].
const (
	gone      State = iota // it has exited
	Running                // has no stack
	Woken                  // waiting for a CPU after a wait, a system call or its creation
	Preempted              // waiting for a CPU in the middle of its work, so the stack is a sample of that work
	Blocked
	Syscall
	Assisting // marking for the collector, or waiting to
)

// Reason is what a blocked goroutine waited for.
type Reason uint8

// The values of [Reason].
const (
	Unknown Reason = iota
	Network
	Sleep
	Select
	ChanSend
	ChanReceive
	Mutex // a Mutex or an RWMutex
	WaitGroup
	Cond
	Semaphore // another of package sync's waits
	Forever
	Collector
)

var reasonNames = [...]string{
	Network: "network", Sleep: "sleep", Select: "select", ChanSend: "chan send", ChanReceive: "chan receive",
	Mutex: "mutex", WaitGroup: "WaitGroup", Cond: "Cond", Semaphore: "sync", Forever: "forever", Collector: "GC",
}

func (r Reason) String() string { return reasonNames[r] }

// endedByPeer reports whether the goroutine that ends such a wait means to.
// Timers and the network poller run on whichever goroutine is at hand.
func (r Reason) endedByPeer() bool { return r != Network && r != Sleep && r != Collector }

// Span is a stretch of one goroutine's life in one state.
type Span struct {
	Start, End clock.Time
	State      State
	Reason     Reason
	Stack      report.Stack // nil where the trace has none

	// Waker is the goroutine that ended a Blocked span, and Wake is where. Waker
	// is 0 if none did, or if the span lasted beyond what was asked for.
	Waker uint64
	Wake  report.Stack
}

// Duration returns the span's length.
func (s Span) Duration() time.Duration { return s.End - s.Start }

// Sample is where a running goroutine was at one instant.
type Sample struct {
	At    clock.Time
	Stack report.Stack
}

// Birth is the start of a goroutine.
type Birth struct {
	Goroutine, Parent uint64 // Parent is 0 for a timer's or a C thread's goroutine
	At                clock.Time
	Func              string
}

// Range is a stretch of time.
type Range struct{ From, To clock.Time }

// Duration returns the range's length, or 0 if it is empty.
func (r Range) Duration() time.Duration {
	if r.To <= r.From {
		return 0
	}
	return r.To - r.From
}

// Intersect returns what r and o have in common, which may be empty.
func (r Range) Intersect(o Range) Range { return Range{max(r.From, o.From), min(r.To, o.To)} }
