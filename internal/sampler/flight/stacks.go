package flight

import (
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const maxTraceFrames = 128 // the runtime cuts a stack here

// name returns a stack of the generation, or nil if it is empty.
func (d *decoder) name(id uint64) report.Stack {
	r := d.reader
	var pcs []uintptr
	for f := range r.Frames(id) {
		pcs = append(pcs, f.PC)
	}
	return d.names.NameWith(pcs, func() stack.Named {
		var frames report.Stack
		for f := range r.Frames(id) {
			// A trace has the counter of a call, and runtime.Callers that of its return.
			frame := stack.Frame(f.PC + 1)
			if frame.Func != r.String(f.Func) || frame.Line != f.Line {
				frame = stack.Intern(report.Frame{Func: r.String(f.Func), File: r.String(f.File), Line: f.Line})
			}
			if frame.Func != "" {
				frames = append(frames, frame)
			}
		}
		slices.Reverse(frames)
		return stack.Named{Stack: stack.Tidy(frames, len(frames) >= maxTraceFrames)}
	}).Stack
}

// reasonOf joins the runtime's word for a wait with what its stack says. The
// word is missing for a wait that began before the generation did, and is the
// same for all of package sync.
func reasonOf(word string, ofStack evidence.Reason) evidence.Reason {
	switch word {
	case "network":
		return evidence.Network
	case "sleep":
		return evidence.Sleep
	case "select":
		return evidence.Select
	case "chan send":
		return evidence.ChanSend
	case "chan receive":
		return evidence.ChanReceive
	case "sync.(*Cond).Wait":
		return evidence.Cond
	case "forever":
		return evidence.Forever
	case "wait until GC ends", "GC mark assist wait for work", "GC weak to strong wait":
		return evidence.Collector
	}
	if ofStack == evidence.Unknown && word == "sync" {
		return evidence.Semaphore
	}
	return ofStack
}

// reasonAt returns the kind of wait that a stack's innermost function belongs to.
func reasonAt(frames report.Stack) evidence.Reason {
	for _, known := range waitFuncs {
		if strings.HasPrefix(frames[len(frames)-1].Func, known.prefix) {
			return known.reason
		}
	}
	return evidence.Unknown
}

var waitFuncs = []struct {
	prefix string
	reason evidence.Reason
}{
	{"sync.(*Mutex).", evidence.Mutex},
	{"sync.(*RWMutex).", evidence.Mutex},
	{"sync.(*WaitGroup).Wait", evidence.WaitGroup},
	{"sync.(*Cond).Wait", evidence.Cond},
	{"runtime.selectgo", evidence.Select},
	{"runtime.chanrecv", evidence.ChanReceive},
	{"runtime.chansend", evidence.ChanSend},
	{"runtime.block", evidence.Forever},
	{"time.Sleep", evidence.Sleep},
	{"internal/poll.(*FD).", evidence.Network},
	{"internal/poll.(*fdMutex).", evidence.Semaphore},
}
