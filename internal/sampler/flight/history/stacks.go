package history

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const (
	maxTraceFrames = 128     // the runtime cuts a stack here
	maxStackBytes  = 2 << 20 // of a Stacks
)

// Stacks names the stacks of traces, once for all generations. Its zero value
// is ready, and safe for concurrent use.
type Stacks struct {
	mu    sync.Mutex
	byPCs map[string]report.Stack
	size  int64
	key   []byte
}

// Size returns the memory held, in bytes.
func (s *Stacks) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Reset frees the memory held.
func (s *Stacks) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byPCs, s.size = nil, 0
}

func (s *Stacks) name(r *generation.Reader, id uint64) report.Stack {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = s.key[:0]
	for f := range r.Frames(id) {
		s.key = binary.LittleEndian.AppendUint64(s.key, uint64(f.PC))
	}
	if frames, ok := s.byPCs[string(s.key)]; ok {
		return frames
	}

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
	if frames = stack.Tidy(frames, len(frames) >= maxTraceFrames); len(frames) == 0 {
		frames = nil
	}

	if s.byPCs == nil || s.size > maxStackBytes {
		s.byPCs, s.size = map[string]report.Stack{}, 0
	}
	s.byPCs[string(s.key)] = frames
	s.size += 2*int64(len(s.key)) + 64
	return frames
}

// reasonOf joins the runtime's word for a wait with what its stack says. The
// word is missing for a wait that began before the generation did, and is the
// same for all of package sync.
func reasonOf(word string, ofStack Reason) Reason {
	switch word {
	case "network":
		return Network
	case "sleep":
		return Sleep
	case "select":
		return Select
	case "chan send":
		return ChanSend
	case "chan receive":
		return ChanReceive
	case "sync.(*Cond).Wait":
		return Cond
	case "forever":
		return Forever
	case "wait until GC ends", "GC mark assist wait for work", "GC weak to strong wait":
		return Collector
	}
	if ofStack == Unknown && word == "sync" {
		return Semaphore
	}
	return ofStack
}

// reasonAt returns the kind of wait that a stack's innermost function belongs to.
func reasonAt(frames report.Stack) Reason {
	for _, known := range waitFuncs {
		if strings.HasPrefix(frames[len(frames)-1].Func, known.prefix) {
			return known.reason
		}
	}
	return Unknown
}

var waitFuncs = []struct {
	prefix string
	reason Reason
}{
	{"sync.(*Mutex).", Mutex},
	{"sync.(*RWMutex).", Mutex},
	{"sync.(*WaitGroup).Wait", WaitGroup},
	{"sync.(*Cond).Wait", Cond},
	{"runtime.selectgo", Select},
	{"runtime.chanrecv", ChanReceive},
	{"runtime.chansend", ChanSend},
	{"runtime.block", Forever},
	{"time.Sleep", Sleep},
	{"internal/poll.(*FD).", Network},
	{"internal/poll.(*fdMutex).", Semaphore},
}
