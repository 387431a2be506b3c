// Package process notes what the whole process was doing, so that a request is
// not blamed for it.
package process

import (
	"runtime"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

const (
	readingGap  = 250 * time.Millisecond
	maxReadings = 128
	maxStalls   = 1024
	// Timers can be this late on a machine that is merely busy.
	minStall = 150 * time.Millisecond
	// A cgroup's quota stops the process for less than its period, usually 100 ms.
	minThrottle = 50 * time.Millisecond
)

// Stall is a stretch in which the process did not run.
type Stall struct{ From, To clock.Time }

// Squeeze is a stretch in which the cgroup throttled the process, and the CPU
// time that the process got in it.
type Squeeze struct {
	From, To clock.Time
	CPU      time.Duration
}

// Watch is the recent past of the process. It is safe for concurrent use.
type Watch struct {
	mu       sync.Mutex
	meter    meter
	readings []reading
	stalls   []Stall

	due     clock.Time // when the tick loop should next be heard from; 0 if it is idle
	since   clock.Time
	cpuThen time.Duration
}

// Expect says that the caller will call again after about d, or at no set time
// if d is clock.Never. If it is far later, and the process took next to no CPU
// meanwhile, that was a stall. busy is CPU time that the caller took since its
// last call beyond what it announced.
func (w *Watch) Expect(d, busy time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, cpu := clock.Now(), processCPU()
	if w.due != 0 {
		w.due += busy
		w.checkStall(now, cpu)
	}
	w.due, w.since, w.cpuThen = 0, now, cpu
	if d != clock.Never {
		w.due = now + d
		w.read(now, readingGap)
	}
}

func (w *Watch) checkStall(now clock.Time, cpu time.Duration) {
	late, least := now-w.due, minStall
	if w.throttling() {
		least = minThrottle
	}
	if w.due == 0 || late < least || cpu < 0 {
		return
	}
	// A process whose goroutines crowd each other out is late too, but busy.
	if cpu-w.cpuThen > (w.due-w.since)*time.Duration(runtime.GOMAXPROCS(0))+late/4 {
		return
	}
	if len(w.stalls) == maxStalls {
		w.stalls = append(w.stalls[:0], w.stalls[maxStalls/2:]...)
	}
	w.stalls = append(w.stalls, Stall{w.due, now})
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

// During returns what the process did from one instant to another, but for its stalls.
func (w *Watch) During(from, to clock.Time) (p report.Process, squeezes []Squeeze) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := clock.Now()
	w.read(now, now-to+1)

	// A reading from long before the start would bring in other times' work.
	first, last := 0, len(w.readings)-1
	for first < last && (w.readings[first+1].at <= from || from-w.readings[first].at > 2*readingGap) {
		first++
	}
	for last > first && w.readings[last-1].at >= to {
		last--
	}
	p = w.readings[last].since(&w.readings[first])
	for i := first; i < last; i++ {
		r, next := &w.readings[i], &w.readings[i+1]
		p.OtherSlow = max(p.OtherSlow, r.slowAfter-1)
		if next.throttled > r.throttled {
			squeezes = append(squeezes, Squeeze{r.at, next.at, next.cpu - r.cpu})
		}
	}
	return p, squeezes
}

// Stalls returns the parts of stalls that lie between two instants. It does no I/O.
func (w *Watch) Stalls(from, to clock.Time) (stalls []Stall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The request may have woken from a stall before the tick loop did.
	w.checkStall(clock.Now(), processCPU())
	for _, s := range w.stalls {
		if s = (Stall{max(s.From, from), min(s.To, to)}); s.From < s.To {
			stalls = append(stalls, s)
		}
	}
	return stalls
}
