// Package capture builds the reports of slow and hung requests off the request
// path, and hands them to the store and the sinks.
package capture

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/flight"
	"github.com/tailprof/tailprof/internal/sampler/process"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

// Origin says which process a report is from.
type Origin struct{ Service, Instance, Build, Host string }

// Config is what a Pipeline needs.
type Config struct {
	Origin
	App     stack.App
	Period  time.Duration
	BaseURL string // of the routes
	// Settle returns when no more samples will be added to requests that have ended.
	Settle func()

	Store    store.Store
	Sinks    []sink.Sink
	Registry *request.Registry
	Groups   *aggregate.Groups
	Budget   *budget.Bucket
	Process  *process.Watch
	Recorder *flight.Recorder
	Stats    *stats.Set
	Logger   *slog.Logger
}

// Pipeline takes slow requests in and puts reports out.
type Pipeline struct {
	Config
	queue    queue
	sinks    []*sinkQueue
	log      *limitedLog
	culprits culprits
	counts   counts
	hung     hung

	likely   explain.Likely
	watcher  atomic.Pointer[func(*evidence.Observation)]
	arrived  chan struct{}
	stop     chan struct{} // finish what is queued, without pacing
	workers  sync.WaitGroup
	rotating sync.RWMutex // a period or some counts are between memory and the store

	slow, captured, dropped, failedPeriods *atomic.Int64
}

// Start returns a running pipeline.
func Start(c Config) *Pipeline {
	p := &Pipeline{
		Config: c, arrived: make(chan struct{}, 1), stop: make(chan struct{}), log: newLimitedLog(c.Logger, c.Stats, c.BaseURL),
		slow:          c.Stats.Counter("slow_requests", "Requests that ended past their threshold."),
		captured:      c.Stats.Counter("captured", "Slow requests that were saved."),
		dropped:       c.Stats.Counter("dropped_captures", "Slow requests that were not saved: the queue was full or too long, or the store failed."),
		failedPeriods: c.Stats.Counter("dropped_periods", "Periodic dumps that the store failed to save."),
	}
	p.hung.init(c.Stats)
	p.culprits.heldUp = map[string]*victims{}
	c.Stats.Gauge("captures_pending", "Slow requests that wait to be saved.", func() float64 { return float64(len(p.queue.list())) })
	for i, s := range c.Sinks {
		p.sinks = append(p.sinks, startSink(i, s, p.log, c.Stats))
	}
	p.workers.Go(p.saveSlow)
	p.workers.Go(p.runPeriodic)
	return p
}

// Slow queues a request that has ended. It runs on the request path.
func (p *Pipeline) Slow(r *request.Request, group *aggregate.Group) {
	p.slow.Add(1)
	group.ExpectSlow()
	c := &pending{request: r.Keep(), group: group, done: make(chan struct{})}
	c.summary = p.cheapSummary(c.request)
	c.summary.Group, c.kind, c.duration = group.Key, kind{c.summary.Name, c.summary.Cause}, c.summary.Duration
	if lost := p.queue.add(c); lost != nil {
		p.drop(lost)
	}
	select {
	case p.arrived <- struct{}{}:
	default:
	}
}

func (p *Pipeline) drop(c *pending) {
	c.group.AddUnseenSlow(c.duration)
	p.dropped.Add(1)
	p.counts.add(c)
	p.release(c)
}

// release lets go of a request that was saved or dropped.
func (p *Pipeline) release(c *pending) {
	if c.request.Suspected() {
		p.culprits.add(c.request) // for what it was doing
	} else {
		c.request.DropCalls()
	}
	close(c.done)
}

// With the budget spent, a few requests are saved all the same: that is when they
// are needed most. The gap between them is at least this, and so many times what the last one cost.
const (
	overdrawnGap   = 180 * time.Millisecond
	overdrawnRatio = 4
)

func (p *Pipeline) saveSlow() {
	var overdrawAt clock.Time
	for stopping := false; ; {
		ready := p.arrived
		var retry <-chan time.Time
		if !stopping && p.Budget.Level() <= 0 && clock.Now() < overdrawAt {
			ready, retry = nil, time.After(20*time.Millisecond)
		} else if c := p.queue.next(); c != nil {
			overdrawAt = clock.Now() + max(overdrawnGap, overdrawnRatio*p.capture(c))
			continue
		} else if stopping {
			return
		}
		select {
		case <-ready:
		case <-retry:
		case <-p.stop:
			stopping = true
		}
	}
}

// capture saves a request, and returns what that cost.
func (p *Pipeline) capture(c *pending) time.Duration {
	p.Settle()
	p.Recorder.Await(c.end())
	var rep *report.Report
	cost, saved := p.guard("saving a slow request", func() error {
		built := p.fullReport(c.request)
		built.Group = c.group.Key
		p.Groups.AddSlow(c.group, built.Profile(report.CriticalView))
		rep = built
		p.counts.learn(c.kind, &rep.Summary)
		return p.save(rep)
	})
	if rep == nil {
		c.group.AddUnseenSlow(c.duration)
	}
	if saved {
		p.captured.Add(1)
		p.log.saved(rep)
		p.log.slow(rep)
	} else {
		p.dropped.Add(1)
		p.counts.add(c)
	}
	p.queue.saved()
	p.release(c)
	return cost
}

// save hands a final report to the store and the sinks.
func (p *Pipeline) save(rep *report.Report) error {
	return p.hung.replace(rep.ID, func(credited bool) error {
		p.credit(rep, !credited)
		defer p.culprits.noteSaved(rep.ID, rep.HeldUp)
		file, err := pproffmt.EncodeReport(rep)
		if err != nil {
			return err
		}
		p.offer(sink.Capture{Report: rep, Pprof: file})
		return p.Store.SaveEncoded(rep, file)
	})
}

// dropEndedBefore gives up on the requests that have waited since before an instant.
func (p *Pipeline) dropEndedBefore(t clock.Time) {
	for _, c := range p.queue.takeEndedBefore(t) {
		p.drop(c)
	}
}

// guard runs work, pays for it, logs its error or panic, and reports whether it went well.
func (p *Pipeline) guard(doing string, work func() error) (cost time.Duration, ok bool) {
	var err error
	cost = budget.Measure(func() { err = safe.Call(work) })
	if p.Budget.Spend(cost); err != nil {
		p.log.fault(doing, err)
	}
	return cost, err == nil
}

// Fault logs an error, at a limited rate.
func (p *Pipeline) Fault(doing string, err error) { p.log.fault(doing, err) }

// Close saves what is pending, the running requests that are already slow, and
// the period so far. Then, while the sinks finish, it calls saved. It gives up
// when ctx ends.
func (p *Pipeline) Close(ctx context.Context, saved func(context.Context)) error {
	p.queue.close()
	close(p.stop)
	// The slowest were first, and the period needs time too.
	deadline, _ := ctx.Deadline()
	dropRest := sync.OnceFunc(func() { p.dropEndedBefore(clock.Never) })
	giveUp := time.AfterFunc(time.Until(deadline)*3/4, dropRest)
	defer giveUp.Stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.workers.Wait()
		dropRest() // waits for the timer's call, which may still be counting
		p.saveCulprits(maxCulprits)
		p.saveCounts()
		p.rotate()
		p.log.flush(clock.Never)
	}()
	var err error
	select {
	case <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	for _, o := range p.sinks {
		o.finish()
	}
	saved(ctx)
	for _, o := range p.sinks {
		o.wait(ctx)
	}
	return err
}
