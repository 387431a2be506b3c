package flight

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/trace"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
)

const (
	wantLasts = 50 * time.Millisecond // a few of the sampling loop's looks
	tidyEvery = 2 * time.Second

	// A recording ends a generation at its start, at least one in its course, and
	// two at its end.
	leastAdvances = 4
	// The share of a full bucket that a start needs, so that it is not at once
	// followed by a stop.
	startLevel = 0.1
)

// stepBack is a reason not to record although a request is at risk.
type stepBack struct {
	why  string
	rest time.Duration // before the next attempt
	// A warning is logged once for each topic. Without one it is routine.
	topic string
}

var budgetSpent = &stepBack{why: "the CPU budget was spent", rest: 50 * time.Millisecond}

// controller is the one goroutine that starts, drains and stops the flight recorder.
type controller struct {
	*Recorder
	newFlight func(trace.FlightRecorderConfig) flight
	reader    activityReader
	advance   advanceMeter

	origin     int64 // see generation.Origin
	calibrated bool
	flood      *activity // when a flood was last seen, while it may last
	tidiedAt   clock.Time
	absent     *stepBack // why the last attempt ended or did not begin, until one begins
	warned     map[string]bool
}

func newController(r *Recorder, newFlight func(trace.FlightRecorderConfig) flight) *controller {
	return &controller{Recorder: r, newFlight: newFlight, reader: newActivityReader(), warned: map[string]bool{}}
}

func (c *controller) run() {
	defer close(c.done)
	if why := c.cfg.Hazard(); why != "" {
		c.stepBack(&stepBack{why: why, rest: clock.Never, topic: "hazard"})
		c.mu.Lock()
		c.absentDuring.From = 0
		c.mu.Unlock()
		return
	}
	for {
		rest := clock.Time(c.restUntil.Load()) - clock.Now()
		if rest <= 0 && (c.cfg.Always || c.sinceWanted() < wantLasts) {
			c.attempt()
			rest = clock.Time(c.restUntil.Load()) - clock.Now()
		}

		var retry, tidy <-chan time.Time
		if c.cfg.Always {
			retry = time.After(rest)
		}
		if c.archive.size() > 0 {
			tidy = time.After(c.tidiedAt + tidyEvery - clock.Now())
		}
		select {
		case <-c.closing:
			return
		case <-c.nudge:
		case <-retry:
		case <-tidy:
			_ = safe.Call(func() error { c.tidy(); return nil }) // a fault shows when the same call fails in a recording
		}
	}
}

func (c *controller) sinceWanted() time.Duration { return clock.Now() - clock.Time(c.wantedAt.Load()) }

func (c *controller) isClosing() bool {
	select {
	case <-c.closing:
		return true
	default:
		return false
	}
}

// attempt records until that is no longer needed or possible.
func (c *controller) attempt() {
	var back *stepBack
	if err := safe.Call(func() error {
		if back = c.objection(); back == nil && !c.isClosing() {
			back = (&recording{controller: c}).run()
		}
		return nil
	}); err != nil {
		back = c.failure(err)
	}
	c.setPending(evidence.Range{})
	if back == nil {
		c.cfg.Stats.SetSource(sourceName, true, standingBy)
	} else {
		c.stepBack(back)
	}
}

// stepBack says everywhere why the recorder does not run.
func (c *controller) stepBack(back *stepBack) {
	rest := min(back.rest, clock.Never-clock.Now()-time.Hour)
	c.restUntil.Store(int64(clock.Now() + rest))
	c.mu.Lock()
	if c.absent == nil {
		c.absentDuring.From = clock.Now()
	}
	c.absence, c.absentDuring.To = back.why, clock.Now()+rest
	c.mu.Unlock()
	if c.absent == nil || c.absent.topic != back.topic {
		c.figures.stepsBack.Add(1)
	}
	c.absent = back
	c.cfg.Stats.SetSource(sourceName, false, "stepped back: "+back.why)
	if back.topic != "" && !c.warned[back.topic] {
		c.warned[back.topic] = true
		c.cfg.Logger.Warn("tailprof: the recorder steps back, and samples carry on", "why", back.why)
	}
}

// objection returns what speaks against starting now, if anything.
func (c *controller) objection() *stepBack {
	bucket := c.cfg.Budget
	least := leastAdvances * c.advance.cost()
	if least > bucket.Capacity() {
		c.advance.observe(expectedAdvance()) // so that one bad measurement does not hold for ever
		share := 100 * bucket.Rate() * float64(least) / float64(bucket.Capacity()) / float64(runtime.GOMAXPROCS(0))
		return &stepBack{
			why: fmt.Sprintf("beside %d goroutines the shortest recording costs about %v of CPU, which takes a CPU budget of at least %.1f%%",
				runtime.NumGoroutine(), least.Round(time.Millisecond), share),
			rest: time.Second, topic: "goroutines",
		}
	}
	if c.flood != nil {
		then, now := *c.flood, c.reader.read()
		if rate := float64(now.switches-then.switches) / (now.at - then.at).Seconds(); rate*bytesPerSwitch > c.mostBytesPerSecond() {
			return c.flooded(now, rate)
		}
		c.flood = nil
	}
	if bucket.Level() < max(startLevel, float64(least)/2/float64(bucket.Capacity())) {
		return budgetSpent
	}
	return nil
}

// mostBytesPerSecond is the volume of events past which a recording would fill
// the ring between two drains, or empty a full bucket before it is of use.
func (c *controller) mostBytesPerSecond() float64 {
	const shortestUseful = 1500 * time.Millisecond
	affordable := float64(c.cfg.Budget.Capacity()/(eventByteCost+decodeByteCost)) / shortestUseful.Seconds()
	return min(affordable, float64(c.ringLimit())/(drainLatest/2+advancePeriod).Seconds())
}

func (c *controller) ringLimit() int64 { return c.cfg.MaxBytes / 4 }

func (c *controller) flooded(now activity, switchesPerSecond float64) *stepBack {
	c.flood = &now
	return &stepBack{
		why: fmt.Sprintf("too many events: %.0f goroutine switches a second, where the CPU budget and the memory cap allow %.0f",
			switchesPerSecond, c.mostBytesPerSecond()/bytesPerSwitch),
		rest: time.Second, topic: "flood",
	}
}

func (c *controller) failure(err error) *stepBack {
	c.figures.faults.Add(1)
	if errors.Is(err, generation.ErrFormat) {
		return &stepBack{
			why:  fmt.Sprintf("this build cannot read the trace of %s (%v); a newer tailprof may", runtime.Version(), err),
			rest: clock.Never, topic: "format",
		}
	}
	return &stepBack{why: "the flight recorder failed: " + err.Error(), rest: time.Minute, topic: "fault"}
}

// tidy frees what no request can need any more.
func (c *controller) tidy() {
	c.tidiedAt = clock.Now()
	earliest := clock.Never
	for _, r := range c.cfg.Running() {
		earliest = min(earliest, r.Start())
	}
	c.archive.tidy(earliest)
}

// do runs work, which may stop the world, pays for it, and returns its CPU time.
func (c *controller) do(work func()) time.Duration {
	var stopped time.Duration
	cpu := budget.Measure(func() { stopped = budget.MeasureStops(work) })
	c.pay(cpu + stopped*time.Duration(runtime.GOMAXPROCS(0)))
	return cpu
}

// pay charges the budget for recording.
func (c *controller) pay(cpu time.Duration) {
	c.cfg.Budget.Spend(cpu)
	c.figures.cpu.Add(int64(cpu))
}
