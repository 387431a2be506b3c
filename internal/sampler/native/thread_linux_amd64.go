package native

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/native/gothread"
	"github.com/tailprof/tailprof/internal/sampler/native/probe"
	"github.com/tailprof/tailprof/internal/sampler/native/proc"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
	"github.com/tailprof/tailprof/report"
)

// thread is what the engine remembers of a thread between samples.
type thread struct {
	id      int
	started uint64
	files   *proc.Thread

	// At the latest sample.
	seen    clock.Time
	cpu     time.Duration
	running bool
	parked  trace // its stack when blocked, which holds until it has had a CPU

	delay, owed time.Duration // see runState
	probe       *probe.Probe
	pending     *shot
	latest      *shot
	distrust    int // see mayInterrupt
}

func openThread(id int) (*thread, error) {
	files, err := proc.OpenThread(id)
	if err != nil {
		return nil, err
	}
	stat, err := files.Stat()
	if err != nil {
		files.Close()
		return nil, err
	}
	return &thread{id: id, started: stat.Started, files: files}, nil
}

// job is the reason to sample a thread: a cgo call, or an attachment. Its pins
// hold for as long as it lasts.
type job struct {
	pins   []gothread.Pin
	isCall bool
}

// covers reports whether a stack taken during j may stand for the present job.
func (j job) covers(present job) bool {
	return (j.isCall || !present.isCall) && gothread.Hold(j.pins)
}

func (s *source) sample(t *thread, j job) (sample nativehook.Sample) {
	cpu := t.files.CPU()
	at, refusal := t.files.Position()
	if refusal != nil {
		stat, err := t.files.Stat()
		if proc.Gone(refusal) || err != nil {
			s.forget(t)
			return sample
		}
		at = proc.Position{Running: stat.Running, Syscall: -1}
	}
	s.note(noBlocked, refusal)
	s.collect(t)
	if cpu != t.cpu {
		t.parked = ""
	}

	switch {
	case at.Running && t.parked != "": // woken, but yet to run
		sample.State, sample.Stack = report.Runnable, stack{s, t.parked}
	case at.Running:
		sample.State, sample.Stack = t.runState(s.now, cpu), s.runningStack(t, j)
	default:
		sample.State = report.Blocked
		if at.Syscall >= 0 {
			sample.State, sample.Reason = report.Syscall, proc.SyscallName(at.Syscall)
		}
		if at.SwapsSignalMask() && s.handler != nil && s.handler.Signal != unblockable {
			t.distrust = maxDistrust
		}
		if t.parked == "" && refusal == nil && s.problems[noStacks] == "" {
			t.parked = s.blockedTrace(t, at, cpu)
		}
		if t.parked != "" {
			sample.Stack = stack{s, t.parked}
		}
	}
	t.seen, t.cpu, t.running = s.now, cpu, at.Running && t.parked == ""
	if !gothread.Hold(j.pins) {
		return nativehook.Sample{}
	}
	s.samples.Add(1)
	return sample
}

// blockedTrace reads the stack in place, and discards it if the thread ran meanwhile.
func (e *engine) blockedTrace(t *thread, at proc.Position, cpu time.Duration) trace {
	var regs unwind.Regs
	regs.Set(unwind.SP, at.SP)
	regs.Set(unwind.PC, at.PC)
	e.window = window{base: at.SP, data: e.buf[:0], live: true}
	trace := e.walk(regs)
	if t.files.CPU() != cpu {
		return ""
	}
	return trace
}

func (e *engine) walk(regs unwind.Regs) trace {
	frames, complete := e.walker.Walk(regs, &e.window)
	return modules.encode(&e.code, frames, complete)
}

// runState tells a thread on a CPU from one that waits for it. At the instant
// of a sample, the sampler itself has often taken its CPU. So over a run of
// samples, as many say Runnable as the kernel's count of its waiting pays for.
func (t *thread) runState(now clock.Time, cpu time.Duration) report.State {
	delay := t.files.Delay()
	var waiting bool
	if gap := now - t.seen; t.running {
		t.owed += delay - t.delay
		if waiting = cpu == t.cpu || t.owed > gap/2; waiting {
			t.owed -= gap
		}
	} else {
		t.owed, waiting = 0, t.files.CPU() == cpu
	}
	t.delay = delay
	if waiting {
		return report.Runnable
	}
	return report.Running
}
