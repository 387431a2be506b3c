// Package tick is the sampling loop: it watches the running requests, and takes
// goroutine snapshots within the CPU budget while one is at risk.
package tick

import (
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/process"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stats"
)

// Timeline is the other source of evidence, which the loop sets going.
type Timeline interface {
	Want()
	Dismiss()
	Recording() bool
}

// Config is what a Loop needs. Only Native may be nil.
type Config struct {
	Interval      time.Duration // the shortest gap between ticks
	Horizon       time.Duration // the usual age at which a request can first be at risk
	MaxGoroutines int           // of one request at one tick
	MaxRequests   int           // that one tick samples; with more running, the timeline is not started
	MaxSights     int           // in all bags together

	Registry *request.Registry
	Marker   *label.Marker
	Routes   *aggregate.Routes
	Groups   *aggregate.Groups
	Budget   *budget.Bucket
	Process  *process.Watch
	Timeline Timeline
	Native   nativehook.Source
	Stats    *stats.Set
	Logger   *slog.Logger

	// NearlySlow is called at each look for a request near or past its threshold.
	NearlySlow func(*request.Request)
}

// Loop is the sampler's state. One goroutine runs it.
type Loop struct {
	Config
	ticking sync.Mutex // held while a snapshot is being credited

	running, atRisk []*request.Request
	lastSeen        clock.Time // when a request last ran
	eagerUntil      clock.Time // requests with short thresholds came lately
	lastTick        clock.Time
	calmSince       clock.Time // when the loop last woke from rest, or saw a request at risk
	lastSlow        clock.Time // when a request was last past its threshold
	jitter          float64    // of the next gap
	wasRecording    bool
	costPerStack    time.Duration
	baseline        baseline
	glances         glances
	rate            rateMeter

	ticks, faults, droppedGoroutines, droppedRequests, droppedBaseline *atomic.Int64
}

// The loop keeps looking for this long after the last request, so that a busy
// service's requests need not wake it.
const linger = time.Second

// What it costs the scheduler to put the loop to sleep and wake it, which no
// clock of ours sees.
const wakeCost = 25 * time.Microsecond

// The least gap between looks, for each running request: some hundred times what it costs.
const lookPerRequest = 30 * time.Microsecond

// New returns a loop that is not yet running.
func New(c Config) *Loop {
	l := &Loop{
		Config: c, costPerStack: 2 * time.Microsecond, lastSeen: -linger, lastTick: -time.Hour, lastSlow: -time.Hour, jitter: 1,
		ticks:             c.Stats.Counter("ticks", "Goroutine snapshots taken."),
		faults:            c.Stats.Counter("dropped_ticks", "Goroutine snapshots that failed."),
		droppedGoroutines: c.Stats.Counter("dropped_goroutines", "Goroutines left out of a tick because their request had too many."),
		droppedRequests:   c.Stats.Counter("dropped_request_samples", "Requests left out of a tick because too many were running."),
		droppedBaseline:   c.Stats.Counter("dropped_baseline_samples", "Samples of normal requests that found no room."),
	}
	if !label.Fast() {
		l.costPerStack *= 5
	}
	c.Stats.SetSource("ticks", true, snapshot.Path())
	l.glances.init(c.Stats)
	c.Stats.Gauge("tick_rate_hz", "Ticks a second achieved lately while a request was at risk.", l.rate.hertz)
	return l
}

// Run samples until stop is closed.
func (l *Loop) Run(stop <-chan struct{}) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	idle := true
	for {
		select {
		case <-stop:
			l.Process.Expect(clock.Never, 0)
			l.step(l.settleBaseline)
			return
		case <-timer.C:
		case <-l.Registry.Bell():
			if l.lastSeen = clock.Now(); !idle {
				l.eagerUntil = l.lastSeen + linger
			} else {
				l.calmSince = l.lastSeen
			}
		}
		l.Process.Expect(0, 0)
		wake := clock.Now() + linger // should the look fail
		busy := l.step(func() { wake = l.look(clock.Now()) })
		sleep := clock.Never
		if idle = wake == clock.Never; idle {
			timer.Stop()
		} else {
			sleep = max(wake-clock.Now(), time.Millisecond)
			timer.Reset(sleep)
		}
		l.Process.Expect(sleep, busy)
	}
}

// step runs work and pays for it.
func (l *Loop) step(work func()) time.Duration {
	var err error
	cost := budget.Measure(func() { err = safe.Call(func() error { work(); return nil }) })
	l.Budget.Spend(cost + wakeCost)
	if err != nil {
		l.fail(err)
	}
	return cost
}

func (l *Loop) fail(err error) {
	if n := l.faults.Add(1); n&(n-1) == 0 { // ever more rarely
		l.Logger.Warn("tailprof: a tick failed", "error", err, "failures", n)
	}
}

// Settle waits for a snapshot in progress, which may yet add to a request that has ended.
func (l *Loop) Settle() {
	l.ticking.Lock()
	defer l.ticking.Unlock()
}

// look surveys the running requests, ticks if that is due, and returns when to look again.
func (l *Loop) look(now clock.Time) clock.Time {
	wake := now + max(l.calmGap(now), l.Interval)
	// The alarm is set before the survey, so that no request slips between the two.
	mayRest := now-l.lastSeen > linger
	switch {
	case mayRest:
		l.Registry.SetAlarm(clock.Never)
	case now < l.eagerUntil:
		wake = now + l.Interval
		l.Registry.SetAlarm(0)
	default:
		l.Registry.SetAlarm(l.Horizon)
	}
	l.running = l.Registry.Running(l.running[:0])
	defer func() { clear(l.running); clear(l.atRisk) }()
	l.settleBaseline()
	if len(l.running) > 0 {
		l.lastSeen = now
	} else if mayRest {
		l.running, l.atRisk, l.baseline.due = nil, nil, 0
		return clock.Never
	}

	risk := l.survey(now)
	l.Process.Crowd(risk.slow)
	l.steerTimeline(now, risk)
	weight := l.baselineDue(now)
	if len(l.atRisk) > 0 {
		l.calmSince = now
		next := l.sample(now, risk, weight)
		if risk.novel {
			wake = min(wake, now+l.Interval)
		}
		// Looking costs in proportion to the requests, so it slows down with them.
		return max(min(wake, next), now+time.Duration(len(l.running))*lookPerRequest)
	}
	if weight > 0 && l.Budget.Level() > 0 {
		l.tick(minReach, weight)
	}
	if l.baseline.due > now {
		wake = min(wake, l.baseline.due)
	}
	return max(min(wake, risk.next), now+time.Duration(len(l.running))*lookPerRequest)
}

// sample glances and ticks as far as they are due, and returns when the next one is.
func (l *Loop) sample(now clock.Time, found risk, weight time.Duration) clock.Time {
	gap := l.gap(found)
	next := l.glance(now, found, gap)
	due := now >= l.nextTick(gap)
	if due && weight == 0 && next != clock.Never && l.glancesSuffice(gap) {
		return next
	}
	if due || l.recordingBegan() {
		l.rate.add(now-l.lastTick, gap)
		l.tick(max(minReach, gap), weight)
		gap = l.gap(found)
	}
	return min(next, l.nextTick(gap))
}

func (l *Loop) nextTick(gap time.Duration) clock.Time {
	return l.lastTick + time.Duration(l.jitter*float64(gap))
}

// tickCost estimates the next tick's CPU time.
func (l *Loop) tickCost() time.Duration { return l.costPerStack * stacksPerTick() }

// A snapshot's fixed cost is about that of 30 stacks.
func stacksPerTick() time.Duration { return time.Duration(runtime.NumGoroutine() + 30) }

// tick credits one snapshot to the running requests. weight is 0 unless it is a baseline tick.
func (l *Loop) tick(reach, weight time.Duration) {
	l.ticking.Lock()
	defer l.ticking.Unlock()
	// Jitter keeps ticks out of step with periodic work.
	l.lastTick, l.jitter = clock.Now(), 0.8+0.4*rand.Float64()
	var err error
	cost := budget.Measure(func() { err = l.credit(reach, weight) })
	l.costPerStack += (cost/stacksPerTick() - l.costPerStack) / 2
	if err != nil {
		l.fail(err)
		return
	}
	l.ticks.Add(1)
}

// rateMeter is a moving mean of the gap between ticks that follow one another.
type rateMeter struct{ gap atomic.Int64 }

func (m *rateMeter) add(actual, planned time.Duration) {
	if actual > 2*planned+minReach { // the first of a series
		return
	}
	mean := m.gap.Load()
	if mean == 0 {
		mean = int64(actual)
	}
	m.gap.Store(mean + (int64(actual)-mean)/8)
}

func (m *rateMeter) hertz() float64 {
	if gap := m.gap.Load(); gap > 0 {
		return float64(time.Second) / float64(gap)
	}
	return 0
}
