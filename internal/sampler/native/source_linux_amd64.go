package native

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/native/gothread"
	"github.com/tailprof/tailprof/internal/stats"
)

// source is one profiler's or guard's use of the engine.
type source struct {
	*engine
	set       *stats.Set
	blocklist Blocklist
	closed    bool
	reported  problems

	samples, tooMany, masked, faults *atomic.Int64
}

// Open starts sampling. What does not work, it reports to the set.
func Open(set *stats.Set, blocklist Blocklist) nativehook.Source {
	s := &source{
		set: set, blocklist: blocklist,
		samples: set.Counter("native_samples", "Samples of threads in C code."),
		tooMany: set.Counter("dropped_native_threads", "Samples not taken because too many threads were in C code at once."),
		masked:  set.Counter("dropped_native_masked", "Samples without a stack because the running thread blocks our signal."),
		faults:  set.Counter("dropped_native_faults", "Samples that lost their native stacks to a fault in tailprof."),
	}
	mu.Lock()
	defer mu.Unlock()
	s.engine = acquire()
	s.report()
	return s
}

func (s *source) Close() {
	mu.Lock()
	defer mu.Unlock()
	if !s.closed {
		s.closed = true
		s.release()
	}
}

func (s *source) Sample(calls []nativehook.Call, threads []nativehook.ThreadSample) {
	mu.Lock()
	defer mu.Unlock()
	if s.closed || s.problems[noThreads] != "" {
		return
	}
	err := safe.Call(func() error {
		s.beginRound()
		s.sampleCalls(calls)
		for i := range threads {
			if a, ok := threads[i].Thread.(*Attached); ok {
				threads[i].Sample = s.sampleAttached(a)
			}
		}
		return nil
	})
	if err != nil {
		s.faults.Add(1)
	}
	if s.problems != s.reported {
		s.report()
	}
}

func (s *source) sampleCalls(calls []nativehook.Call) {
	if len(calls) == 0 || s.finder.Layout == nil {
		return
	}
	byLabels := func(c gothread.Call, labels uintptr) int { return cmp.Compare(c.Labels, labels) }
	s.outside = s.finder.AppendCalls(s.outside[:0])
	slices.SortFunc(s.outside, func(a, b gothread.Call) int { return byLabels(a, b.Labels) })
	for i := range calls {
		call := &calls[i]
		first, _ := slices.BinarySearchFunc(s.outside, call.Labels, byLabels)
		for j := first; j < len(s.outside) && s.outside[j].Labels == call.Labels; j++ {
			// Goroutines of one request share its labels, so their stacks decide.
			found := &s.outside[j]
			if found.Thread == 0 {
				continue
			}
			var ok bool
			if s.pins, ok = s.finder.Match(*found, call.PCs, s.pins[:0]); !ok {
				continue
			}
			if t, _ := s.threadOf(found.Thread); t != nil {
				call.Sample = s.sample(t, job{s.pins, true})
			}
			found.Thread = 0
			break
		}
	}
}

func (s *source) sampleAttached(a *Attached) nativehook.Sample {
	pin := a.pin()
	if pin.Value == 0 {
		return nativehook.Sample{}
	}
	t, gone := s.threadOf(a.id)
	if t != nil && t.started < a.started { // files of an earlier thread with this id
		s.forget(t)
		t, gone = s.threadOf(a.id)
	}
	if gone || t != nil && t.started != a.started {
		a.End()
	} else if t != nil {
		s.pins = append(s.pins[:0], pin)
		return s.sample(t, job{s.pins, false})
	}
	return nativehook.Sample{}
}

// The things that can be missing, as indexes of problems.
const (
	noThreads = iota
	noStacks
	noCalls
	noBlocked
	noRunning
	numProblems
)

// problems holds the reason for each thing that is missing.
type problems [numProblems]string

var missing = problems{
	noThreads: "no thread can be observed",
	noStacks:  "threads have a state but no stack",
	noCalls:   "cgo calls show no native frames unless their thread is attached",
	noBlocked: "blocked threads have a state but no stack",
	noRunning: "running threads have a state but no stack",
}

func (s *source) report() {
	s.reported = s.problems
	var why []string
	for i, reason := range s.problems {
		if reason != "" {
			why = append(why, missing[i]+": "+reason)
		}
	}
	if h := s.handler; h != nil && h.Passed != nil && s.problems[noRunning] == "" {
		why = append(why, fmt.Sprintf("running threads that block signal %d have a state but no stack: %v", h.Signal, h.Passed))
	}
	s.set.SetSource(sourceName, s.problems[noThreads] == "", cmp.Or(strings.Join(why, "; "), "cgo calls and attached threads, blocked or running"))
}
