package sampler

import (
	"cmp"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/census"
	"github.com/tailprof/tailprof/internal/sampler/flight"
	"github.com/tailprof/tailprof/internal/sampler/pace"
	"github.com/tailprof/tailprof/internal/sampler/process"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/stats"
)

// Config is what sampling requests needs. Only Recorder and Native may be nil.
type Config struct {
	Interval, Horizon time.Duration // as in pace.State
	MaxGoroutines     int           // of one request in one sample
	MaxRequests       int           // that one round samples; with more running, the recorder is not started
	MaxKept           int           // goroutines in all bags together
	App               stack.App

	Registry *request.Registry
	Marker   *label.Marker
	Routes   *aggregate.Routes
	Groups   *aggregate.Groups
	Budget   *budget.Bucket
	Process  *process.Watch
	Recorder *flight.Recorder
	Native   nativehook.Source
	Stats    *stats.Set
	Logger   *slog.Logger

	// NearlySlow is called at each look for a request near or past its threshold.
	NearlySlow func(*request.Request)
}

// Requests is a profiler's target: its running requests.
type Requests struct {
	Config
	loop     *Loop
	sampling sync.Mutex // held while a sample is on its way into the bags

	running, atRisk []*request.Request
	children        map[label.Token][]label.Ref // at the last scan, by their request's token
	parked          map[uint64]parked           // by id, at the last round
	baseline        []baselineSample

	reader   snapshot.Reader
	stacks   stack.Table
	taker    census.Taker
	censuses []*evidence.Census // the last few
	cpus     process.CPUDemand
	misses   int // samples in a row that lacked a stack although the world was stopped for it
	rate     rateMeter

	lastRound, lastWaiter, lastTable clock.Time
	lastCrowd                        atomic.Int64 // when several requests were last at risk, or one was slow

	rounds, reads, stops, faults, thinned               *atomic.Int64
	droppedGoroutines, droppedRequests, droppedBaseline *atomic.Int64
}

// New returns a sampler of requests that is not yet running.
func New(c Config) *Requests {
	t := &Requests{
		Config: c, loop: NewLoop(c.Budget, c.Interval),
		rounds:            c.Stats.Counter("ticks", "Times that the running requests were sampled."),
		reads:             c.Stats.Counter("glances", "Stacks that were read one by one, without stopping the world."),
		stops:             c.Stats.Counter("world_stops", "Times that the world was stopped for a sample."),
		faults:            c.Stats.Counter("dropped_ticks", "Samples that failed."),
		thinned:           c.Stats.Counter("bags_thinned", "Times that a request's samples were made coarser to fit."),
		droppedGoroutines: c.Stats.Counter("dropped_goroutines", "Goroutines left out of a sample because their request had too many."),
		droppedRequests:   c.Stats.Counter("dropped_request_samples", "Requests left out of a sample because too many were running."),
		droppedBaseline:   c.Stats.Counter("dropped_baseline_samples", "Samples of normal requests that found no room."),
	}
	t.taker.Marker, t.taker.Stacks, t.taker.App = c.Marker, &t.stacks, c.App
	t.loop.Bell, t.loop.Horizon, t.loop.Baseline.Last, t.loop.StopCPUs = c.Registry.Bell(), c.Horizon, clock.Now(), runtime.GOMAXPROCS(0)
	if err := label.WhyNotFast(); err != nil {
		c.Stats.SetSource("ticks", true, "portable snapshots, at several times the cost: "+err.Error())
	} else {
		c.Stats.SetSource("ticks", true, "fast snapshots")
	}
	if err := snapshot.CanRead(); err != nil {
		c.Stats.SetSource("glances", false, "every sample is a profile of all goroutines, since none can be read alone: "+err.Error())
	} else {
		c.Stats.SetSource("glances", true, "goroutines are read one by one")
		t.loop.CanRead = true
	}
	c.Stats.Gauge("tick_rate_hz", "Samples a second achieved lately while a request was at risk.", t.rate.hertz)
	return t
}

// Run samples until stop is closed.
func (t *Requests) Run(stop <-chan struct{}) {
	t.loop.Run(t, stop)
	t.Process.Expect(clock.Never)
	t.settleBaseline()
}

// Settle waits for a sample in progress, which may yet add to a request that has ended.
func (t *Requests) Settle() {
	t.sampling.Lock()
	defer t.sampling.Unlock()
}

// IsBusy reports whether a request that ends now may have held up another.
func (t *Requests) IsBusy(now clock.Time) bool {
	return now-clock.Time(t.lastCrowd.Load()) < time.Second
}

// Survey implements Target.
func (t *Requests) Survey(s *pace.State) {
	t.Process.Expect(clock.Never)
	// The alarm is set before the look, so that no request slips between the two.
	t.Registry.SetAlarm(pace.Alarm(*s))
	t.running, t.atRisk = t.Registry.Running(t.running[:0]), t.atRisk[:0]
	for _, r := range t.running {
		route := t.Routes.Of(r, r.Route())
		known := pace.Request{Start: r.Start(), Threshold: r.Threshold(), Usual: route.P99(s.Now), Stream: route.InStream(s.Now)}
		if s.Add(known, s.Now) {
			if t.atRisk = append(t.atRisk, r); s.Now-known.Start >= request.NearlySlow(known.Threshold) {
				t.NearlySlow(r)
			}
		} else if r.Suspected() {
			t.atRisk = append(t.atRisk, r)
		}
	}
	s.Crowded, s.RecordingSince, s.Blind = len(t.running) > t.MaxRequests, t.Recorder.RecordingSince(), t.misses >= maxMisses
	if t.Process.Crowd(s.AtRisk, s.Slow); s.AtRisk > 1 || s.Slow > 0 {
		t.lastCrowd.Store(int64(s.Now))
	}
}

// Sample implements Target.
func (t *Requests) Sample(plan pace.Plan) (err error) {
	switch plan.Recorder {
	case pace.Record:
		t.Recorder.Want()
	case pace.Dismiss:
		t.Recorder.Dismiss()
	}
	if plan.Baseline > 0 { // the last ones are settled here, so that this cost sets the pace too
		t.loop.Do(&t.loop.Baseline, func() { t.settleBaseline(); err = t.sampleBaseline(plan.Baseline) })
	} else if plan.Wake == clock.Never || t.loop.Now-t.loop.Baseline.Last > time.Second {
		t.settleBaseline()
	}
	switch {
	case plan.Read || plan.Profile:
		t.rate.add(t.loop.Now, plan.Reach)
		return t.sampleAtRisk(plan)
	case plan.MayStop:
		t.stopTheWorld()
	}
	return err
}

// Rest implements Target.
func (t *Requests) Rest(wake clock.Time, err error) {
	if err != nil {
		if n := t.faults.Add(1); n&(n-1) == 0 { // ever more rarely
			t.Logger.Warn("tailprof: a sample failed", "error", err, "failures", n)
		}
	}
	t.Process.Expect(wake)
	clear(t.running)
	clear(t.atRisk)
	if t.censuses != nil && (wake == clock.Never || clock.Now()-t.lastWaiter > censusMemory) {
		t.censuses = nil
		t.taker.Forget()
	}
	if wake == clock.Never {
		t.running, t.atRisk, t.children, t.parked, t.stacks = nil, nil, nil, nil, stack.Table{}
	}
}

// rateMeter is a moving mean of the gap between samples that follow one another.
type rateMeter struct {
	last clock.Time
	gap  atomic.Int64
}

func (m *rateMeter) add(now clock.Time, reach time.Duration) {
	gap := int64(now - m.last)
	if m.last = now; gap <= int64(2*reach) { // or else it is the first of a series
		mean := cmp.Or(m.gap.Load(), gap)
		m.gap.Store(mean + (gap-mean)/8)
	}
}

func (m *rateMeter) hertz() float64 {
	if gap := m.gap.Load(); gap > 0 {
		return float64(time.Second) / float64(gap)
	}
	return 0
}
