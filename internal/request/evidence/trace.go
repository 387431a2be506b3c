package evidence

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// Trace is what the flight recorder saw of the whole process during a request.
// Requests that overlap share its generations.
type Trace struct {
	Recordings []Recording // in order; each overlaps the request
	Missing    string      // why they do not cover all of it, if that is known
}

// Recording is consecutive generations: within it, every change of every
// goroutine is known.
type Recording struct {
	Range
	Generations []*Generation
}

// Generation is the runtime's unit of a trace, about a second long.
type Generation struct {
	Start  clock.Time
	Stacks []report.Stack // that the rest refers to by index; the first is nil

	// The events of goroutine IDs[i] are Events[First[i]:First[i+1]], in order.
	IDs    []uint64
	First  []uint32
	Events []Event

	Births     []Birth     // by Goroutine
	ByParent   []int32     // indexes into Births, by Parent and time
	CPUSamples []CPUSample // of the CPU profiler, if it ran; by Goroutine and time
	Handovers  []Handover  // in order
	Owners     []Owner     // by Goroutine

	Cycles  []clock.Time // when collections began
	Pauses  []Range      // the world stopped for the collector
	Assists []Range
	Delayed []clock.Time // when goroutines got a CPU, in order
	Delays  []Delay      // the same, longest first
}

// Event is a goroutine's change of state. It holds no pointer, so that the
// collector need not look at it.
type Event struct {
	At          clock.Time
	Waker       uint64 // who ended the wait that begins here
	Stack, Wake uint32
	State       State
	Reason      Reason
	Carried     bool // it only repeats the state from the generation before
}

// Birth is the start of a goroutine.
type Birth struct {
	Goroutine, Parent uint64 // Parent is 0 for a timer's or a C thread's goroutine
	At                clock.Time
	Func              string
}

// CPUSample is where a running goroutine was at one instant.
type CPUSample struct {
	Goroutine uint64
	At        clock.Time
	Stack     uint32
}

// Handover is an unlock that woke a goroutine.
type Handover struct {
	At    clock.Time
	Woken uint64
}

// Owner is the request that a goroutine worked for, since a trace has no labels.
type Owner struct {
	Goroutine uint64
	Range
	ID, Name string
}

// Delay is a wait for a CPU, by its end.
type Delay struct {
	At     clock.Time
	Length time.Duration
}

// State is what a traced goroutine was doing.
type State uint8

// The values of [State].
const (
	Gone      State = iota // it has exited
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
