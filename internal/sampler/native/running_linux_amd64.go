package native

import (
	"slices"
	"syscall"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
)

const (
	// A capture may stand for samples this long after it was asked for.
	freshFor = 50 * time.Millisecond
	// How many samples pass without a signal after a sign that the thread blocks it.
	distrustStep, maxDistrust = 4, 100
)

// shot is a request for a running thread's stack.
type shot struct {
	job
	asked   clock.Time
	unloads int
	trace   trace // empty until it arrives, which it may never do
}

func (s *shot) fresh(now clock.Time) bool { return s != nil && now-s.asked <= freshFor }

// runningStack asks for a capture, which takes some milliseconds. It returns
// the one before if that is fresh, and otherwise a stack that is filled in later.
func (s *source) runningStack(t *thread, j job) nativehook.Stack {
	if t.pending == nil || !t.pending.covers(j) {
		t.pending = s.arm(t, j)
	}
	var before trace
	if t.latest != nil && t.latest.covers(j) {
		if t.latest.fresh(s.now) {
			return stack{s, t.latest.trace}
		} else if t.running && t.latest.asked == t.seen {
			before = t.latest.trace
		}
	}
	if t.pending == nil {
		return nil
	}
	return lateStack{s, t, t.pending, before}
}

func (s *source) arm(t *thread, j job) *shot {
	if s.handler == nil || s.problems[noRunning] != "" {
		return nil
	}
	if t.probe == nil {
		var err error
		if t.probe, err = s.handler.NewProbe(t.id); err != nil {
			if t.files.CPU() != 0 { // else it has just exited
				s.note(noRunning, err)
			}
			return nil
		}
	}
	// Reading the mask is a third of a sample's cost, so a thread that has just
	// taken the signal is spared. For a new timer, it also proves that the timer
	// is on our thread, not on an heir of its id.
	trusted := t.running && t.distrust == 0 && t.latest.fresh(s.now)
	if !trusted && t.mayInterrupt(s.handler.Signal) {
		s.masked.Add(1)
		return nil
	}
	if !t.probe.Arm(j.pins) {
		return nil
	}
	return &shot{job: job{slices.Clone(j.pins), j.isCall}, asked: s.now, unloads: s.code.Unloads}
}

// mayInterrupt reports whether a signal could be left pending, to fail a later
// ppoll or the like with EINTR. During such a call the mask looks open, so one
// look is not enough to trust a thread again.
func (t *thread) mayInterrupt(signal int) bool {
	if t.files.Blocks(signal) {
		t.distrust = min(t.distrust+distrustStep, maxDistrust)
	} else if t.distrust > 0 {
		t.distrust--
	}
	return t.distrust > 0
}

// collect unwinds the capture that the thread was asked for, if it has arrived.
func (e *engine) collect(t *thread) {
	if t.pending == nil || t.probe == nil || t.probe.Waiting() {
		return
	}
	shot := t.pending
	t.pending = nil
	capture, ok := t.probe.Take()
	if !ok {
		return
	}
	if result, _ := capture.Regs.Get(unwind.AX); int64(result) == -int64(syscall.EINTR) {
		t.distrust = maxDistrust
	}
	e.window = window{base: capture.Base, data: capture.Stack}
	// After a dlclose, the capture's addresses may belong to another library.
	if trace := e.walk(capture.Regs); trace != "" && shot.unloads == e.code.Unloads {
		shot.trace, t.latest = trace, shot
	}
}
