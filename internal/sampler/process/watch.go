// Package process notes what the whole process was doing, so that a request is
// not blamed for it.
package process

import (
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

const (
	readingGap = 350 * time.Millisecond
	// The threads' delays take a file each, so they are read less often.
	delaysGap, calmDelaysGap = time.Second, 10 * time.Second

	memoryWindow = 2 * time.Second
	maxReadings  = 256
	maxStalls    = 1024
	// Timers can be this late on a machine that is merely busy.
	minStall = 150 * time.Millisecond
	// A cgroup's quota stops the process for less than its period, usually 100 ms.
	minThrottle = 50 * time.Millisecond
)

// Watch is the recent past of the process. It is safe for concurrent use.
type Watch struct {
	// The sampling loop takes only this lock, and nobody holds it for long.
	loop struct {
		sync.Mutex
		due     clock.Time // when the loop should next be heard from; 0 if at no set time
		since   clock.Time
		cpuThen time.Duration
		late    []evidence.Range // that may have been stalls
		active  bool             // since the last reading
		atRisk  bool             // likewise
		slow    int              // the most requests past their threshold at once, likewise
	}

	mu       sync.Mutex
	meter    meter
	readings []reading
	stalls   []evidence.Range
	delays   threadDelays
	delaysAt clock.Time
}

var tasks = os.DirFS("/proc/self/task")

// Expect says when the sampling loop will call again, or with clock.Never that it
// is awake or rests. It does no I/O.
func (w *Watch) Expect(wake clock.Time) {
	l := &w.loop
	l.Lock()
	defer l.Unlock()
	now := clock.Now()
	if w.noteLateness(now); wake == clock.Never {
		l.due = 0
	} else {
		l.due, l.since, l.cpuThen, l.active = max(wake, now), now, processCPU(), true
	}
}

// Crowd notes how many requests are at risk now, and past their threshold.
func (w *Watch) Crowd(atRisk, slow int) {
	w.loop.Lock()
	defer w.loop.Unlock()
	w.loop.atRisk, w.loop.slow = w.loop.atRisk || atRisk > 0, max(w.loop.slow, slow)
}

// noteLateness notes a loop that is far later than it said, unless the process took CPU
// time meanwhile: then its goroutines only crowded each other out.
func (w *Watch) noteLateness(now clock.Time) {
	l := &w.loop
	if l.due == 0 || now-l.due < minThrottle {
		return
	}
	cpu := processCPU()
	if cpu >= 0 && cpu-l.cpuThen <= (l.due-l.since)*time.Duration(runtime.GOMAXPROCS(0))+(now-l.due)/4 && len(l.late) < maxStalls {
		l.late = append(l.late, evidence.Range{From: l.due, To: now})
	}
	l.due, l.since, l.cpuThen = now, now, cpu
}

// Update takes a reading, unless nothing has run since the last. Call it a few times a second.
func (w *Watch) Update() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.update(clock.Never)
}

// update takes a reading if one is needed, or there is none since an instant.
// Lateness was a stall if the cgroup throttled the process, or else if it was long
// and no thread stood in the kernel's queue meanwhile, as on a busy machine.
func (w *Watch) update(needed clock.Time) {
	l, now := &w.loop, clock.Now()
	l.Lock()
	w.noteLateness(now) // a request may wake from a stall before the loop does
	late, active, atRisk, slow := l.late, l.active, l.atRisk, l.slow
	l.late, l.active, l.atRisk, l.slow = nil, false, false, 0
	l.Unlock()

	n := len(w.readings)
	if n > 0 {
		w.readings[n-1].slowAfter = max(w.readings[n-1].slowAfter, slow)
	}
	if n > 0 && late == nil && (needed == clock.Never && !active || needed != clock.Never && w.readings[n-1].at >= needed) {
		return
	}
	w.read(now)
	n = len(w.readings)
	throttled, before := n > 1 && w.readings[n-1].throttled > w.readings[n-2].throttled, w.delays
	if age := now - w.delaysAt; late != nil || age > calmDelaysGap || atRisk && age > delaysGap {
		w.delays, w.delaysAt = readDelays(tasks), now
	}
	for _, r := range late {
		if throttled || r.Duration() >= minStall && w.delays.longestSince(before) < r.Duration()/2 {
			w.stalls = append(w.stalls[max(0, len(w.stalls)+1-maxStalls):], r)
		}
	}
}

func (w *Watch) read(now clock.Time) {
	n := len(w.readings)
	if n == maxReadings {
		// Every other one of the older half goes, so that long requests keep a start.
		kept := w.readings[:0]
		for i, r := range w.readings {
			if i%2 == 0 || i >= n/2 {
				kept = append(kept, r)
			}
		}
		w.readings = kept
	}
	w.readings = append(w.readings, w.meter.read(now))
}

// During returns what the process did around a stretch of time.
func (w *Watch) During(r evidence.Range) evidence.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.update(r.To)
	return w.during(r.From, r.To)
}

// Known is During without any waiting or I/O, so it may know less.
func (w *Watch) Known(r evidence.Range) (p evidence.Process) {
	if w.mu.TryLock() {
		defer w.mu.Unlock()
		p = w.during(r.From, r.To)
	}
	return p
}

func (w *Watch) during(from, to clock.Time) (p evidence.Process) {
	if len(w.readings) == 0 {
		return p
	}
	// A reading from long before the start would bring in other times' work.
	first, last := 0, len(w.readings)-1
	for first < last && (w.readings[first+1].at <= from || from-w.readings[first].at > 2*readingGap) {
		first++
	}
	for last > first && w.readings[last-1].at >= to {
		last--
	}
	p.Totals = w.readings[last].since(&w.readings[first])
	for i := first; i < last; i++ {
		r, next := &w.readings[i], &w.readings[i+1]
		p.Totals.OtherSlow = max(p.Totals.OtherSlow, r.slowAfter-1)
		if next.throttled > r.throttled {
			p.Throttles = append(p.Throttles, evidence.Throttle{Range: evidence.Range{From: r.at, To: next.at}, CPU: next.cpu - r.cpu})
		}
	}
	// The collector's time is counted only as its cycles end, so that takes a wider window.
	end, begin := &w.readings[last], first
	for begin > 0 && end.at-w.readings[begin].at < memoryWindow {
		begin--
	}
	gc, user := end.gcCPU-w.readings[begin].gcCPU, end.userCPU-w.readings[begin].userCPU
	p.Memory = end.memory
	p.Memory.Collector = float64(gc) / float64(max(gc+user, 1))
	for _, stall := range w.stalls {
		if stall.To > from && stall.From < to {
			p.Stalls = append(p.Stalls, stall)
		}
	}
	return p
}
