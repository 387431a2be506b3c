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
	readingGap    = 250 * time.Millisecond
	calmDelaysGap = 10 * time.Second
	maxReadings   = 128
	maxStalls     = 1024
	// Timers can be this late on a machine that is merely busy.
	minStall = 150 * time.Millisecond
	// A cgroup's quota stops the process for less than its period, usually 100 ms.
	minThrottle = 50 * time.Millisecond
)

// Watch is the recent past of the process. It is safe for concurrent use.
type Watch struct {
	mu       sync.Mutex
	meter    meter
	readings []reading
	stalls   []evidence.Range

	due     clock.Time // when the sampling loop should next be heard from; 0 if at no set time
	since   clock.Time
	cpuThen time.Duration

	delays   threadDelays
	delaysAt clock.Time
}

var tasks = os.DirFS("/proc/self/task")

// Expect says when the caller will call again, or with clock.Never that it is
// awake or rests. If it is far later, and the process neither took CPU time
// meanwhile nor was in line for it, that was a stall.
func (w *Watch) Expect(wake clock.Time, atRisk bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := clock.Now()
	if w.checkStall(now); wake == clock.Never {
		w.due = 0
		return
	}
	w.due, w.since, w.cpuThen = max(wake, now), now, processCPU()
	w.read(now, readingGap)
	if age := now - w.delaysAt; age > calmDelaysGap || atRisk && age > 2*readingGap {
		w.delays, w.delaysAt = readDelays(tasks), now
	}
}

func (w *Watch) checkStall(now clock.Time) {
	late, least := now-w.due, minStall
	if w.throttling() {
		least = minThrottle
	}
	if w.due == 0 || late < least {
		return
	}
	cpu, before := processCPU(), w.delays
	w.delays, w.delaysAt = readDelays(tasks), now
	// A process whose goroutines crowd each other out is late too, but busy. So is
	// one on a busy machine, but its threads wait in the kernel's queue.
	busy := cpu < 0 || cpu-w.cpuThen > (w.due-w.since)*time.Duration(runtime.GOMAXPROCS(0))+late/4
	if queued := w.delays.longestSince(before) > late/2; !busy && (!queued || w.meter.cgroup.throttled() > w.readings[len(w.readings)-1].throttled) {
		w.stalls = append(w.stalls[max(0, len(w.stalls)+1-maxStalls):], evidence.Range{From: w.due, To: now})
	}
	w.due, w.since, w.cpuThen = now, now, cpu
}

// throttling reports whether the cgroup held the process back between the last two readings.
func (w *Watch) throttling() bool {
	n := len(w.readings)
	return n > 1 && w.readings[n-1].throttled > w.readings[n-2].throttled
}

// read takes a reading unless the last one is younger than maxAge.
func (w *Watch) read(now clock.Time, maxAge time.Duration) {
	n := len(w.readings)
	if n > 0 && now-w.readings[n-1].at < maxAge {
		return
	}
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

// Crowd notes how many requests are past their threshold now.
func (w *Watch) Crowd(slow int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.readings); n > 0 {
		w.readings[n-1].slowAfter = max(w.readings[n-1].slowAfter, slow)
	}
}

// During returns what the process did around a stretch of time.
func (w *Watch) During(r evidence.Range) evidence.Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := clock.Now()
	w.checkStall(now) // the request may have woken from one before the loop did
	w.read(now, now-r.To+1)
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
	for _, stall := range w.stalls {
		if stall.To > from && stall.From < to {
			p.Stalls = append(p.Stalls, stall)
		}
	}
	return p
}
