// Package sampler is the sampling loop, and the profiler's use of it: to credit
// the stacks of goroutines to the requests whose labels they bear.
package sampler

import (
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/pace"
)

const (
	// What it costs the scheduler to put the loop to sleep and wake it, which no clock of ours sees.
	wakeCost = 25 * time.Microsecond
	// Any stop of the world may take this long, if a thread has lost its CPU.
	unluckyStop = 10 * time.Millisecond
)

// Target is what a loop samples. Only the loop's goroutine calls it.
type Target interface {
	// Survey fills in what is running.
	Survey(*pace.State)
	// Sample carries a plan out. It does each step through Loop.Do.
	Sample(pace.Plan) error
	// Rest is told when the loop means to wake next, and of a failure.
	Rest(wake clock.Time, err error)
}

// Loop carries out the plans of pace.Decide, and pays for them.
type Loop struct {
	pace.State
	Bucket *budget.Bucket
	Bell   <-chan struct{} // as pace.Alarm asks; may be nil
	// StopCPUs is the number of CPUs that a stop of the world is charged for.
	StopCPUs int

	previous map[*pace.Step]time.Duration // CPU time
	nested   cost                         // of all steps so far
	meanStop time.Duration                // of those up to unluckyStop
}

// NewLoop returns a loop that is not yet running.
func NewLoop(bucket *budget.Bucket, interval time.Duration) *Loop {
	const longAgo = -time.Hour
	never, perStack := pace.Step{Last: longAgo}, 2*time.Microsecond
	if !label.Fast() {
		perStack *= 5
	}
	l := &Loop{Bucket: bucket, StopCPUs: 1, previous: map[*pace.Step]time.Duration{}, State: pace.State{
		Interval: interval, Jitter: 1, BaselineDraw: rand.ExpFloat64(),
		LastRunning: longAgo, LastAtRisk: longAgo, LastSlow: longAgo, LastUrgent: longAgo,
		Read: never, Scan: never, Stop: never, Census: never, Profile: never, Baseline: pace.Step{Last: clock.Never / 2},
	}}
	l.Profile.Cost = perStack * time.Duration(runtime.NumGoroutine())
	return l
}

// Run samples until stop is closed.
func (l *Loop) Run(target Target, stop <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for wake := clock.Never; ; {
		select {
		case <-stop:
			return
		case <-timer.C:
		case <-l.Bell:
			if l.LastRunning = clock.Now(); wake != clock.Never {
				l.LastUrgent = l.LastRunning
			} else {
				// A lone request may well be an outlier. And its start is no random time.
				l.LastAtRisk, l.Baseline.Last = l.LastRunning, l.LastRunning
			}
		}
		var err error
		l.Late = max(clock.Now()-wake, 0)
		wake = clock.Now() + time.Second // should the look fail
		l.Bucket.Spend(wakeCost + budget.Measure(func() {
			err = safe.Call(func() (err error) { wake, err = l.look(target); return err })
		}))
		if target.Rest(wake, err); wake == clock.Never {
			timer.Stop()
		} else {
			timer.Reset(max(wake-clock.Now(), 50*time.Microsecond))
		}
	}
}

func (l *Loop) look(target Target) (wake clock.Time, err error) {
	l.Now, l.Survey = clock.Now(), pace.Survey{}
	l.Budget = pace.Budget{Rate: l.Bucket.Rate(), Capacity: l.Bucket.Capacity(), Level: l.Bucket.Level()}
	if target.Survey(&l.State); l.Running > 0 {
		l.LastRunning = l.Now
	}
	if l.AtRisk > 0 {
		l.LastAtRisk = l.Now
	}
	if l.Slow > 0 {
		l.LastSlow = l.Now
	}
	plan := pace.Decide(l.State)
	if err = target.Sample(plan); plan.Baseline > 0 {
		l.BaselineDraw = rand.ExpFloat64()
	}
	if plan.Read || plan.Profile || plan.Baseline > 0 {
		l.Jitter = 0.8 + 0.4*rand.Float64()
		plan = pace.Decide(l.State) // with what the steps have cost
	}
	return plan.Wake, err
}

// Do does one step and notes its cost, less that of the steps within it unless it
// is the baseline. One dear run, such as the first in a native library, does not
// set the pace; a long stop of the world always does. Shorter stops set it by their
// mean, or an unlucky one would leave computing without a stack for seconds.
func (l *Loop) Do(step *pace.Step, work func()) {
	before := l.nested
	var own cost
	if l.CanRead && step != &l.Stop && step != &l.Profile {
		// Another goroutine's stop of the world, in the middle of this step, is not its cost.
		own.cpu = budget.Measure(work)
		own.stopped = l.nested.stopped - before.stopped
	} else {
		own.cpu = budget.Measure(func() { own.stopped = budget.MeasureStops(work) * time.Duration(l.StopCPUs) })
	}
	inner := cost{l.nested.cpu - before.cpu, l.nested.stopped - before.stopped}
	l.Bucket.Spend(own.stopped - inner.stopped)
	if l.nested = (cost{before.cpu + own.cpu, before.stopped + own.stopped}); step != &l.Baseline {
		own = cost{own.cpu - inner.cpu, own.stopped - inner.stopped}
	}
	usual := own.cpu
	if previous, ok := l.previous[step]; ok && (l.Budget.Level >= 0 || step != &l.Profile) {
		usual = min(usual, previous)
	}
	if step == &l.Stop && own.stopped < unluckyStop*time.Duration(l.StopCPUs) {
		l.meanStop += (own.stopped - l.meanStop) / 8
		own.stopped = l.meanStop
	}
	*step, l.previous[step] = pace.Step{Last: l.Now, Cost: max(usual+own.stopped, 0)}, own.cpu
}

type cost struct{ cpu, stopped time.Duration }
