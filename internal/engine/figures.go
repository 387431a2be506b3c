package engine

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/safe"
)

func (e *Engine) publishFigures() {
	started, before := time.Now(), calls.Cost.Total()
	requestPath := func() time.Duration { return e.RequestPath.Total() + calls.Cost.Total() - before }
	e.stats.Total("uptime_seconds", "Time since the profiler started.", func() float64 { return time.Since(started).Seconds() })
	e.stats.Total("cpu_seconds", "CPU time that sampling, saving, the recorder and the middleware took; the last two are estimates.",
		func() float64 { return (e.budget.Spent() + requestPath()).Seconds() })
	e.stats.Total("middleware_cpu_seconds", "The part of cpu_seconds that went to beginning and ending requests, and the process's calls and holds. It is outside the budget.",
		func() float64 { return requestPath().Seconds() })
	e.stats.Gauge("cpu_budget_cpus", "CPU seconds that tailprof may take each second.", func() float64 { return e.budget.Rate() * (1 + burstShare) })
	e.stats.Gauge("cpu_budget_level", "How full the budget's bucket is: 1 when full, below 0 in debt.", e.budget.Level)
	e.stats.Gauge("running_requests", "Requests that are running now.", func() float64 { return float64(len(e.registry.Running(nil))) })
	e.stats.Total("dropped_logger_lines", "Lines of tailprof's own that Config.Logger was too slow to take.", e.settings.Log.Dropped)
	e.SilentStreams()
	e.UnsampledStreams()
	e.stats.Counter(MalformedDeadlines, "Deadline headers that were ignored because they could not be read.")
}

// MalformedDeadlines names a counter that the middleware adds to.
const MalformedDeadlines = "malformed_deadline_headers"

// exportMetrics makes each figure that exists by now an OpenTelemetry metric.
func (e *Engine) exportMetrics() (unregister func()) {
	var registration metric.Registration
	err := safe.Call(func() (err error) {
		provider := e.settings.MeterProvider
		if provider == nil {
			provider = otel.GetMeterProvider()
		}
		registration, err = e.register(provider.Meter("github.com/tailprof/tailprof"))
		return err
	})
	if err != nil {
		e.pipeline.Fault("registering metrics", err)
		return func() {}
	}
	return func() { _ = safe.Call(registration.Unregister) }
}

func (e *Engine) register(meter metric.Meter) (metric.Registration, error) {
	byName := map[string]metric.Float64Observable{}
	var all []metric.Observable
	for _, f := range e.stats.Snapshot().Figures {
		var err error
		if name, help := "tailprof."+f.Name, metric.WithDescription(f.Help); f.Counter {
			byName[f.Name], err = meter.Float64ObservableCounter(name, help)
		} else {
			byName[f.Name], err = meter.Float64ObservableGauge(name, help)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, byName[f.Name])
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, f := range e.stats.Snapshot().Figures {
			if instrument, ok := byName[f.Name]; ok {
				o.ObserveFloat64(instrument, f.Value)
			}
		}
		return nil
	}, all...)
}
