package capture

import (
	"time"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// fullReport returns the report of a request, running or ended, from all sources.
func (p *Pipeline) fullReport(r *request.Request) *report.Report {
	o := p.complete(r.Observe())
	o.Facts.HeldUp = p.culprits.count(o.Facts.ID)
	o.Process, o.Trace = p.Process.During(o.Range()), p.Recorder.Trace(o.Range())
	p.addHoldersActivity(o)
	if watch := p.watcher.Load(); watch != nil {
		(*watch)(o)
	}
	return explain.Build(o)
}

// Brief returns a request's summary, with a verdict from a few of its samples. It
// waits for nothing, and takes a fraction of a millisecond.
func (p *Pipeline) Brief(r *request.Request) report.Summary {
	o := p.complete(r.ObserveBriefly())
	o.Process, o.Calls = p.Process.Known(o.Range()), r.QuickCalls()
	return explain.Build(o).Summary
}

// cheapSummary returns a request's summary, with its likely cause in place of a verdict.
func (p *Pipeline) cheapSummary(r *request.Request) report.Summary {
	o := p.complete(r.ObserveBriefly())
	o.Resources = r.MainWait()
	o.Facts.Cause, o.Facts.WaitsFor = p.likely.Cause(o)
	return o.Facts.Summary
}

// summarizer returns a function that gives summaries from full reports while time lasts, and then brief ones.
func (p *Pipeline) summarizer() func(*request.Request) (_ report.Summary, full bool) {
	until := clock.Now() + 300*time.Millisecond
	return func(r *request.Request) (report.Summary, bool) {
		if clock.Now() > until {
			return p.Brief(r), false
		}
		return p.fullReport(r).Summary, true
	}
}

func (p *Pipeline) complete(o *evidence.Observation) *evidence.Observation {
	p.stamp(&o.Facts.Summary)
	o.Facts.Host, o.AppPackages = p.Host, p.App
	return o
}

func (p *Pipeline) stamp(s *report.Summary) {
	s.Service, s.Instance, s.Build = p.Service, p.Instance, p.Build
}

// Watch has f called with each full observation, to record it for a test.
func (p *Pipeline) Watch(f func(*evidence.Observation)) { p.watcher.Store(&f) }
