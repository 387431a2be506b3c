// Package engine wires a profiler's parts together, and begins and ends requests.
package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/capture"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/flight"
	"github.com/tailprof/tailprof/internal/sampler/process"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/web"
)

// Engine is one profiler. Nil is one that is switched off.
type Engine struct {
	// What every request reads comes first, and shares a cache line.
	registry *request.Registry
	groupBy  grouping.Func
	groups   *aggregate.Groups
	recorder *flight.Recorder
	closed   atomic.Bool
	routes   aggregate.Routes

	settings Settings
	stats    stats.Set
	marker   *label.Marker
	budget   *budget.Bucket
	sampler  *sampler.Requests
	pipeline *capture.Pipeline
	storage  *storage
	pages    pages

	groupPanics *atomic.Int64
	// RequestPath times the middleware, which the budget cannot limit.
	RequestPath clock.Meter

	close func() error
}

// closeTimeout bounds Close.
const closeTimeout = 5 * time.Second

// A bucket that goes from full into its deepest debt spends this much more than its rate in a minute.
const burstShare = 2 * budget.Window / 60.0

// New starts an engine.
func New(s Settings) (*Engine, error) {
	e := &Engine{settings: s, groupBy: s.GroupBy}
	origin := findOrigin(s.Service, s.Build)
	var err error
	if e.storage, err = openStorage(&s, origin, &e.stats); err != nil {
		return nil, err
	}
	e.marker = label.NewMarker()
	e.registry = request.NewRegistry(request.Config{Rules: s.Rules, Marker: e.marker, Stats: &e.stats, Owner: (*owner)(e)})
	e.groups = aggregate.NewGroups(s.MaxGroups, &e.stats)
	e.budget = budget.New(s.CPUBudget * process.CPUs() / (1 + burstShare))
	e.groupPanics = e.stats.Counter("groupby_panics", "Calls of Config.GroupBy that panicked.")
	e.publishFigures()
	memory := memoryAllowance()
	e.startRecorder(memory / 2)

	var native nativehook.Source
	if s.Native != nil {
		native = nativehook.Open(s.Native, &e.stats)
	} else {
		e.stats.SetSource("native", false, "Config.Native is not set")
	}
	watch := new(process.Watch)
	e.sampler = sampler.New(sampler.Config{
		Interval: s.Interval, Horizon: horizon(s.Rules), MaxGoroutines: s.MaxGoroutines, App: s.AppPackages,
		MaxRequests: int(memory / bytesPerRequest), MaxKept: int(memory / 4 / bytesPerGoroutine),
		Registry: e.registry, Marker: e.marker, Routes: &e.routes, Groups: e.groups, Budget: e.budget, Process: watch,
		Recorder: e.recorder, Native: native, Stats: &e.stats, Logger: s.Logger, NearlySlow: e.linkAdoptedSpan,
	})
	e.pipeline = capture.Start(capture.Config{
		Origin: origin, App: s.AppPackages, Period: s.Period, BaseURL: s.BaseURL, Settle: e.sampler.Settle,
		Store: e.storage.local, Sinks: e.storage.sinks, Registry: e.registry, Groups: e.groups, Budget: e.budget,
		Process: watch, Recorder: e.recorder, Stats: &e.stats, Logger: s.Logger,
	})
	e.pages.service = origin.Service
	web.NewCounters(&e.stats) // now, so that they are among the metrics
	unregister := e.exportMetrics()

	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		e.sampler.Run(stop)
		if native != nil {
			native.Close()
		}
	}()
	e.close = sync.OnceValue(func() error {
		e.closed.Store(true)
		close(stop)
		return e.shutDown(stopped, unregister)
	})
	return e, nil
}

func (e *Engine) startRecorder(maxBytes int64) {
	s := &e.settings
	if s.TimelineOff != "" {
		e.stats.SetSource("timeline", false, s.TimelineOff)
		return
	}
	e.recorder = flight.New(flight.Config{
		Always: s.TimelineAlways, Budget: e.budget, Stats: &e.stats, Logger: s.Logger, MaxBytes: maxBytes,
		Running: func() []*request.Request { return e.registry.Running(nil) },
		Hazard: func() string {
			if why, overridable := code.RecorderHazard(); !overridable || !s.TimelineExplicit {
				return why
			}
			return ""
		},
	})
}

// Pipeline returns what saves the engine's slow requests.
func (e *Engine) Pipeline() *capture.Pipeline { return e.pipeline }

// Close stops the engine and saves what is pending. The logger gets a little of
// the same time to catch up.
func (e *Engine) Close() error {
	if e.Off() {
		return nil
	}
	start := time.Now()
	err := e.close()
	ctx, cancel := context.WithTimeout(context.Background(), min(time.Second, closeTimeout-time.Since(start)))
	defer cancel()
	e.settings.Log.Flush(ctx)
	return err
}

func (e *Engine) shutDown(loopStopped <-chan struct{}, unregister func()) error {
	defer e.marker.Release()
	// The steps stop short of the limit, so that it is met only if one of them hangs.
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout-closeTimeout/5)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		<-loopStopped
		err := e.pipeline.Close(ctx, e.storage.stopRemotes)
		e.recorder.Close()
		unregister() // which waits for the host's collection of metrics
		result <- errors.Join(err, e.storage.local.Close())
	}()
	limit := time.NewTimer(closeTimeout)
	defer limit.Stop()
	select {
	case err := <-result:
		if err != nil {
			return fmt.Errorf("tailprof: closing: %w", err)
		}
		return nil
	case <-limit.C:
		return fmt.Errorf("tailprof: closing: gave up after %v; the disk or the logger may hang", closeTimeout)
	}
}

// Off reports whether the engine was switched off from the start.
func (e *Engine) Off() bool { return e == nil }

// Stats returns the engine's figures, to which middleware may add.
func (e *Engine) Stats() *stats.Set { return &e.stats }

func horizon(rules request.Rules) time.Duration {
	if rules.SLA == 0 {
		return request.Suspicion(time.Hour)
	}
	return request.Suspicion(time.Duration(rules.Fraction * float64(rules.SLA)))
}

const (
	// A goroutine in a bag, with its share of its sample and of its stack.
	bytesPerGoroutine = 192
	// What gathering evidence takes for a running request, with room for the collector's lag.
	bytesPerRequest = 16 << 10
)

// memoryAllowance returns the bytes that evidence may take in a storm.
func memoryAllowance() int64 {
	const most, least = 128 << 20, 8 << 20
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		return most
	}
	return min(max(limit/8, least), most)
}
