package flight

import (
	"fmt"
	"runtime/trace"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
)

const (
	// Outliers come in runs, and one that finds the recorder on is seen whole.
	// That is worth only the upper part of the bucket.
	linger      = 3 * time.Second
	lingerLevel = 0.6
	// With the bucket empty, samples would see next to nothing of the request in
	// hand. It is worth a little debt.
	stopLevel = -0.25

	// Between drains. A report that waits for one is lost if the process dies, so
	// it waits only as long as keeps drains within half of the budget.
	drainLatest  = 4 * time.Second
	drainAwaited = time.Second
	drainSoonest = 50 * time.Millisecond
	ringAge      = 8 * time.Second

	pollEvery = 50 * time.Millisecond
)

// recording is one run of the flight recorder.
type recording struct {
	*controller
	flight flight

	drained  clock.Time // all before it is in the archive
	newest   uint64     // the last generation drained
	last     activity
	prepaid  int64            // bytes of events paid for since the last drain
	backlog  float64          // bytes of events beyond the bearable rate
	finished []evidence.Owner // since the last drain
}

// run records, and returns why it stopped if it would rather have gone on.
func (r *recording) run() *stepBack {
	r.flight = r.newFlight(trace.FlightRecorderConfig{MinAge: ringAge, MaxBytes: uint64(r.ringLimit())})
	r.setPending(evidence.Range{From: clock.Now(), To: clock.Never})
	var err error
	r.do(func() { err = r.flight.Start() })
	if err != nil {
		return &stepBack{why: "another flight recorder or tracer is in use: " + err.Error(), rest: time.Second, topic: "taken"}
	}
	defer r.stop()
	r.last, r.absent = r.reader.read(), nil
	r.mu.Lock()
	r.absentDuring.To = min(r.absentDuring.To, clock.Now())
	r.mu.Unlock()
	r.figures.recordings.Add(1)
	r.cfg.Stats.SetSource(sourceName, true, "recording")
	r.recordingSince.Store(int64(clock.Now()))

	// The trace has the stack of a goroutine that is already blocked only if it
	// still is when a generation ends. A lock's holder may not be in a second.
	if !r.calibrated {
		generation.MarkClock()
	}
	if back := r.drain(); back != nil {
		return back
	}

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-r.nudge:
		case <-r.closing:
		}
		back := r.poll()
		if back != nil || r.isClosing() || r.hasLingered() {
			if r.isAwaited() || r.drained < clock.Time(r.wantedAt.Load())+wantLasts {
				if failed := r.drain(); back == nil {
					back = failed
				}
			}
			return back
		}
		if clock.Now() >= r.drainDue() {
			if back := r.drain(); back != nil {
				return back
			}
		}
		timer.Reset(min(pollEvery, r.drainDue()-clock.Now()))
	}
}

func (r *recording) stop() {
	r.recordingSince.Store(0)
	r.do(r.flight.Stop)
	r.ringSize.Store(0)
}

func (r *recording) hasLingered() bool {
	since := r.sinceWanted()
	return !r.cfg.Always && (since >= linger || since >= 4*wantLasts && (r.dismissed.Load() || r.cfg.Budget.Level() < lingerLevel))
}

func (r *recording) isAwaited() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.awaited > r.drained
}

func (r *recording) drainDue() clock.Time {
	switch {
	case r.isAwaited():
		return r.drained + min(drainAwaited, max(drainSoonest, time.Duration(2*float64(r.advance.cost())/r.cfg.Budget.Rate())))
	case r.prepaid > r.ringLimit()/4:
		return r.drained + drainLatest/2
	}
	return r.drained + drainLatest
}

// poll pays for the time since the last one, and says if recording must stop.
func (r *recording) poll() *stepBack {
	then, now := r.last, r.reader.read()
	r.last = now
	elapsed, switches := now.at-then.at, now.switches-then.switches
	bytes := int64(switches) * bytesPerSwitch
	r.prepaid += bytes
	r.figures.recorded.Add(int64(elapsed))
	// A stopped process ends one generation, however long it was stopped.
	advances := min(1, float64(elapsed)/float64(advancePeriod))
	r.pay(pollCost + time.Duration(bytes)*eventByteCost + time.Duration(advances*float64(r.advance.cost())))
	r.collect()

	// A burst, such as a storm's end, is borne; half a second too much is not.
	bearable := r.mostBytesPerSecond()
	if r.backlog = max(0, r.backlog+float64(bytes)-bearable*elapsed.Seconds()); r.backlog > bearable/2 {
		return r.flooded(now, float64(switches)/elapsed.Seconds())
	}
	if r.cfg.Budget.Level() <= stopLevel {
		return budgetSpent
	}
	return nil
}

// drain moves what is new in the flight recorder to the archive.
func (r *recording) drain() *stepBack {
	splitter := generation.Splitter{After: r.newest, Limit: r.ringLimit()}
	previous, upTo := r.drained, clock.Now()
	var size int64
	var err error
	cpu := r.do(func() { size, err = r.flight.WriteTo(&splitter) })
	if err == nil && !r.calibrated {
		r.do(func() { r.origin, err = generation.Origin(splitter.Generations) })
		r.calibrated = err == nil
	}
	if err != nil {
		return r.failure(err)
	}
	r.advance.observe(cpu)
	r.ringSize.Store(size)

	var events int64
	owners := r.takeOwners()
	for _, g := range splitter.Generations {
		if r.newest != 0 {
			r.figures.droppedGenerations.Add(int64(g.Number - r.newest - 1))
		}
		began := clock.Time(g.Began - r.origin)
		r.archive.add(g, evidence.Range{From: began, To: max(began, upTo)}, r.newest != 0 && g.Number == r.newest+1, owners)
		r.figures.bytes.Add(g.Size)
		r.newest, events = g.Number, events+g.Events
	}
	r.pay(time.Duration(max(0, events-r.prepaid)) * eventByteCost)
	r.prepaid, r.drained = 0, upTo
	r.tidy()
	r.setPending(evidence.Range{From: upTo, To: clock.Never})

	// System calls and the host's own annotations show in no metric.
	if rate := float64(events) / max(upTo-previous, time.Second).Seconds(); previous != 0 && rate > r.mostBytesPerSecond() {
		return &stepBack{
			why: fmt.Sprintf("too many events: %.1f MB of trace a second, where the CPU budget and the memory cap allow %.1f",
				rate/1e6, r.mostBytesPerSecond()/1e6),
			rest: 30 * time.Second, topic: "flood",
		}
	}
	return nil
}
