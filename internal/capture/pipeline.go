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
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/process"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

// Timeline makes reports exact where it can.
type Timeline interface {
	Await(ctx context.Context, until clock.Time, hurry <-chan struct{})
	Refine(r *request.Request, end clock.Time, rep *report.Report)
}

// Origin says which process a report is from.
type Origin struct{ Service, Instance, Build, Host string }

// Config is what a Pipeline needs.
type Config struct {
	Origin
	Period time.Duration
	Link   func(id string) string
	// Settle returns when no more ticks will be added to requests that have ended.
	Settle func()

	Store    store.Store
	Sinks    []sink.Sink
	Registry *request.Registry
	Groups   *aggregate.Groups
	Budget   *budget.Bucket
	Process  *process.Watch
	Timeline Timeline
	Stats    *stats.Set
	Logger   *slog.Logger
}

// Pipeline takes slow requests in and puts reports out.
type Pipeline struct {
	Config
	queue   queue
	outlets []*outlet
	journal *journal
	hung    hung

	hurry    chan struct{} // someone is waiting for a report
	stop     chan struct{} // finish what is queued, without pacing
	workers  sync.WaitGroup
	rotating sync.RWMutex // a period is between memory and the store

	slow, captured, dropped, failedPeriods *atomic.Int64
}

// Start returns a running pipeline.
func Start(c Config) *Pipeline {
	p := &Pipeline{
		Config: c, hurry: make(chan struct{}, 1), stop: make(chan struct{}), journal: newJournal(c.Logger, c.Stats),
		slow:          c.Stats.Counter("slow_requests", "Requests that ended past their threshold."),
		captured:      c.Stats.Counter("captured", "Slow requests that were saved."),
		dropped:       c.Stats.Counter("dropped_captures", "Slow requests that were not saved: the queue was full, or the store failed."),
		failedPeriods: c.Stats.Counter("dropped_periods", "Periodic dumps that the store failed to save."),
	}
	p.queue.arrived = make(chan struct{}, 1)
	p.hung.init(c.Stats)
	c.Stats.Gauge("captures_pending", "Slow requests that wait to be saved.", func() float64 { return float64(len(p.queue.list())) })
	for i, s := range c.Sinks {
		p.outlets = append(p.outlets, startOutlet(i, s, p.journal, c.Stats))
	}
	p.workers.Go(p.saveSlow)
	p.workers.Go(p.keepHouse)
	return p
}

// Slow queues a request that has ended. It runs on the request path.
func (p *Pipeline) Slow(r *request.Request, end clock.Time, group *aggregate.Group) {
	p.slow.Add(1)
	group.ExpectSlow()
	if lost := p.queue.add(&pending{request: r, end: end, group: group, done: make(chan struct{})}); lost != nil {
		p.drop(lost)
	}
}

func (p *Pipeline) drop(c *pending) {
	c.group.AddUnseenSlow(c.duration())
	p.dropped.Add(1)
	close(c.done)
}

func (p *Pipeline) saveSlow() {
	for stopping := false; !stopping; {
		hurry := p.hurry
		select {
		case <-p.queue.arrived:
		case <-p.stop:
			stopping, hurry = true, p.stop
		}
		batch := p.queue.list()
		if len(batch) == 0 {
			continue
		}
		var until clock.Time
		for _, c := range batch {
			until = max(until, c.end)
		}
		p.guard("reading the timeline", func() error {
			p.awaitEvidence(context.Background(), until, hurry)
			return nil
		})
		for _, c := range batch {
			p.pace()
			if p.queue.begin(c) {
				p.capture(c)
			}
		}
	}
}

func (p *Pipeline) awaitEvidence(ctx context.Context, until clock.Time, hurry <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	p.Settle()
	p.Timeline.Await(ctx, until, hurry)
}

// Saving may run the budget into this much debt. Ticks slow down before that,
// so it comes first.
const maxDebt = -0.75

// pace waits while the budget is spent.
func (p *Pipeline) pace() {
	for p.Budget.Level() < maxDebt {
		select {
		case <-p.stop:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (p *Pipeline) capture(c *pending) {
	var rep *report.Report
	saved := p.guard("saving a slow request", func() error {
		built := p.fullReport(c.request)
		built.Group = c.group.Key
		p.Groups.AddSlow(c.group, built.Profile(report.CriticalView))
		rep = built
		if len(p.outlets) > 0 {
			p.offer(rep)
		}
		return p.hung.replace(c.request, func() error { return p.Store.SaveReport(rep) })
	})
	if rep == nil {
		c.group.AddUnseenSlow(c.duration())
	}
	if saved {
		p.captured.Add(1)
		p.journal.slow(rep, p.Link(rep.ID))
	} else {
		p.dropped.Add(1)
	}
	p.queue.remove(c)
	close(c.done)
}

// guard runs work, pays for it, logs its error or panic, and reports whether it went well.
func (p *Pipeline) guard(doing string, work func() error) bool {
	var err error
	p.Budget.Spend(budget.Measure(func() { err = safe.Call(work) }))
	if err != nil {
		p.journal.fault(doing, err)
	}
	return err == nil
}

// Fault logs an error, at a limited rate.
func (p *Pipeline) Fault(doing string, err error) { p.journal.later(doing, err) }

// Close saves what is pending, the running requests that are already slow, and
// the period so far. Then, while the sinks finish, it calls saved. It gives up
// when ctx ends.
func (p *Pipeline) Close(ctx context.Context, saved func(context.Context)) error {
	p.queue.close()
	close(p.stop)
	p.rush()
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.workers.Wait()
		p.rotate()
		p.journal.flush(clock.Never)
	}()
	// The slowest were first, and the period needs time too.
	deadline, _ := ctx.Deadline()
	giveUp := time.AfterFunc(time.Until(deadline)*3/4, func() {
		for _, c := range p.queue.list() {
			if p.queue.begin(c) {
				p.queue.remove(c)
				p.drop(c)
			}
		}
	})
	defer giveUp.Stop()
	var err error
	select {
	case <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	for _, o := range p.outlets {
		o.finish()
	}
	saved(ctx)
	for _, o := range p.outlets {
		o.wait(ctx)
	}
	return err
}

func (p *Pipeline) rush() {
	select {
	case p.hurry <- struct{}{}:
	default:
	}
}
