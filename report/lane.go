package report

import "time"

// State is what a goroutine or thread was doing.
type State string

// The values of [State].
const (
	Running    State = "running"  // from a tick, this includes Runnable
	Runnable   State = "runnable" // waiting for a CPU
	Blocked    State = "blocked"
	Syscall    State = "syscall" // in a system call or in C
	GC         State = "gc"      // helping the collector, or paused by it
	Stalled    State = "stalled"
	Unobserved State = "unobserved"
)

// Source is the evidence behind an interval.
type Source string

// The values of [Source].
const (
	NoSource Source = "none"
	Exact    Source = "exact"    // times and stack are from the timeline
	Sampled  Source = "sampled"  // times are from the timeline, the stack from the nearest sample
	Tick     Source = "tick"     // the nearest sample of stacks stands for it
	Inferred Source = "inferred" // from ticks: a wait, shared among the goroutines it may have been for
)

// Role is how a lane relates to its request.
type Role string

// The values of [Role].
const (
	Handler  Role = "handler"
	Child    Role = "child"    // started by one of the request's goroutines
	Attached Role = "attached" // lent to the request with execctx.Attach
	Thread   Role = "thread"   // a native thread
)

// Lane is a goroutine or thread over time.
type Lane struct {
	Name string
	Role Role
	// ID is the goroutine's or thread's id. It is 0 in a lane made from ticks,
	// which cannot tell alike goroutines apart.
	ID uint64
	// Intervals are in order and do not overlap.
	Intervals []Interval
}

// Interval says: this stack, in this state, from Start to End.
type Interval struct {
	Start, End time.Duration
	Stack      Stack
	State      State
	Source     Source
	Reason     string // what it was blocked on, or which system call, where known
	Phase      string // the child context that it worked in, if any

	// Alike is the number of further goroutines that were doing the same.
	Alike int
	// Merged is the number of further, separate intervals that were joined with
	// this one to save space. Its length is their sum, but its place in time
	// is then approximate.
	Merged int
}

// Duration returns the interval's length.
func (iv Interval) Duration() time.Duration { return iv.End - iv.Start }
