package generation

import "time"

// Kind is what an event says.
type Kind uint8

// The values of [Kind].
const (
	Transition   Kind = iota // Goroutine went From one state To another
	AssistBegin              // Goroutine began to help the collector, at Stack
	AssistActive             // it has been since the generation began
	AssistEnd
	WorldStopping // for the reason Text
	WorldStarted
	Collection // one began
	Sample     // the CPU profiler saw Goroutine at Stack; these come last
	Log        // runtime/trace.Log of Message, in the category Text
)

// State is a goroutine's. The first five have the trace's own numbers.
type State uint8

// The values of [State].
const (
	Unknown State = iota // as From: it has been in state To since the generation began
	Runnable
	Running
	Syscall
	Waiting
	Gone // not yet started, or ended
)

// Event is something that happened. Stacks and strings are ids in the reader's
// tables, and 0 where there is none.
type Event struct {
	Kind     Kind
	From, To State
	At       time.Duration // since the generation began; it never decreases, but in a Sample

	// Goroutine numbers the generation's goroutines from 1, and is 0 for none.
	// Reader.ID gives the runtime's id.
	Goroutine uint32
	Stack     uint64
	// Cause is the goroutine that started or woke it, and CauseStack is where.
	Cause      uint32
	CauseStack uint64

	Text, Message uint64 // in a Transition, Text is why it stopped running
}
