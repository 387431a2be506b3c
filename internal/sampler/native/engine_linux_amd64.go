package native

import (
	"os"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/native/gothread"
	"github.com/tailprof/tailprof/internal/sampler/native/loaded"
	"github.com/tailprof/tailprof/internal/sampler/native/probe"
	"github.com/tailprof/tailprof/internal/sampler/native/proc"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
)

const (
	maxThreads = 256
	// A thread that no sample has touched for this long loses its files and timer.
	idleAfter = time.Second
)

// signals are in order of preference. Signal 33 is the one with which glibc
// passes setuid to every thread, so it lets no thread block it. Any other is
// blocked in the threads of librdkafka and its like: they would have no stack
// while running, and a pending signal could fail their next ppoll. The rest lie
// between the realtime signals that programs take from either end.
var signals = []int{unblockable, 49, 50, 51, 52, 53, 54, 55, 56}

const unblockable = 33

// A process has one signal handler, so all sources share one engine. Neither a
// request nor the handler ever takes mu.
var (
	mu     sync.Mutex
	shared *engine
)

type engine struct {
	users    int
	problems problems
	handler  *probe.Handler // nil if there is none
	finder   gothread.Finder
	code     loaded.Set
	walker   unwind.Walker
	threads  map[int]*thread
	sweeper  *time.Timer // nil while there are no threads
	now      clock.Time

	// Scratch space.
	outside []gothread.Call
	pins    []gothread.Pin
	buf     []byte
	window  window
}

func acquire() *engine {
	if shared == nil {
		shared = newEngine()
	}
	shared.users++
	return shared
}

func newEngine() *engine {
	e := &engine{threads: map[int]*thread{}, buf: make([]byte, maxStackBytes)}
	e.code.Memory = proc.Memory{}
	e.walker = unwind.Walker{Memory: proc.Memory{}, Code: &e.code}

	main, err := proc.OpenThread(os.Getpid())
	if e.note(noThreads, err) {
		return e
	}
	defer main.Close()
	if e.note(noStacks, proc.CheckMemory()) {
		return e
	}
	_, err = main.Position()
	e.note(noBlocked, err)
	e.finder.Layout, err = gothread.Measure()
	e.note(noCalls, err)
	e.handler, err = probe.Install(signals, e.fileOf)
	e.note(noRunning, err)
	return e
}

func (e *engine) fileOf(pc uint64) string {
	e.code.Find(pc)
	if module, _ := e.code.Locate(pc); module != nil {
		return module.Path
	}
	return ""
}

// checkHandler steps back if the program has taken the signal since. Timers that
// are still set would send it signals that it does not expect.
func (e *engine) checkHandler() {
	if e.handler == nil || !e.note(noRunning, e.handler.Check()) {
		return
	}
	for _, t := range e.threads {
		if t.probe != nil {
			t.probe.Close()
			t.probe, t.pending = nil, nil
		}
	}
}

// note records whether something is missing, and reports the same.
func (e *engine) note(problem int, err error) bool {
	if err == nil {
		e.problems[problem] = ""
	} else if e.problems[problem] == "" {
		e.problems[problem] = err.Error()
	}
	return err != nil
}

func (e *engine) release() {
	if e.users--; e.users > 0 {
		return
	}
	for _, t := range e.threads {
		e.forget(t)
	}
	if e.sweeper != nil {
		e.sweeper.Stop()
	}
	if e.handler != nil {
		e.handler.Close()
	}
	shared = nil
}

func (e *engine) beginRound() {
	e.now = clock.Now()
	e.checkHandler()
	e.code.Recheck()
}

// threadOf returns nil if the thread cannot be sampled, and then whether it has exited.
func (s *source) threadOf(id int) (_ *thread, gone bool) {
	if t := s.threads[id]; t != nil {
		return t, false
	}
	if len(s.threads) >= maxThreads {
		s.tooMany.Add(1)
		return nil, false
	}
	t, err := openThread(id)
	if err != nil {
		if !proc.Gone(err) { // no descriptor is left
			s.tooMany.Add(1)
		}
		return nil, proc.Gone(err)
	}
	t.seen, s.threads[id] = s.now, t
	if s.sweeper == nil {
		s.sweeper = time.AfterFunc(idleAfter, s.sweep)
	}
	return t, false
}

func (e *engine) forget(t *thread) {
	delete(e.threads, t.id)
	t.files.Close()
	if t.probe != nil {
		e.collectLate(t)
		t.probe.Close()
		t.probe = nil
	}
}

func (e *engine) sweep() {
	mu.Lock()
	defer mu.Unlock()
	for _, t := range e.threads {
		if clock.Now()-t.seen >= idleAfter {
			e.forget(t)
		}
	}
	if len(e.threads) == 0 {
		e.sweeper = nil
	} else {
		e.sweeper.Reset(idleAfter)
	}
}

// collectLate collects outside a round, where no caller recovers.
func (e *engine) collectLate(t *thread) {
	e.code.Recheck()
	_ = safe.Call(func() error { e.collect(t); return nil })
}

func (e *engine) traceOf(t *thread, shot *shot) trace {
	mu.Lock()
	defer mu.Unlock()
	if t.pending == shot {
		e.collectLate(t)
	}
	return shot.trace
}
