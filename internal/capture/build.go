package capture

import (
	"github.com/tailprof/tailprof/internal/assemble"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/process"
	"github.com/tailprof/tailprof/internal/verdict"
	"github.com/tailprof/tailprof/report"
)

// fullReport returns the report of a request, running or ended, from all evidence at hand.
func (p *Pipeline) fullReport(r *request.Request) *report.Report { return p.build(r, true) }

// Verdict returns the verdict from ticks alone, which takes no waiting.
func (p *Pipeline) Verdict(r *request.Request) string { return p.build(r, false).Verdict }

func (p *Pipeline) build(r *request.Request, full bool) *report.Report {
	rec := r.Record()
	rep := rec.Report
	p.stamp(&rep.Summary)
	rep.Host = p.Host
	assemble.Lanes(rec)
	var squeezes []process.Squeeze
	if full {
		rep.Process, squeezes = p.Process.During(rec.Start, rec.End)
		p.refine(r, rec)
	}
	for _, s := range p.Process.Stalls(rec.Start, rec.End) {
		assemble.Stall(rep, s.From-rec.Start, s.To-rec.Start)
	}
	for _, s := range squeezes {
		assemble.Throttle(rep, s.From-rec.Start, s.To-rec.Start, s.CPU)
	}
	assemble.Phases(rep, rec.Phases, r.Goroutine())
	assemble.NameChildren(rep)
	if rep.Ticks == 0 && len(rep.Critical) == 1 && rep.Critical[0].State == report.Unobserved {
		rep.Notes = append(rep.Notes, "No tick fell within this request: it was too short, or the CPU budget was spent. /status shows the rate achieved.")
	}
	verdict.Judge(rep)
	return rep
}

// refine works on a copy, so that a fault leaves the ticks' report whole.
func (p *Pipeline) refine(r *request.Request, rec request.Record) {
	refined := *rec.Report
	err := safe.Call(func() error {
		p.Timeline.Refine(r, rec.End, &refined)
		return nil
	})
	if err != nil {
		p.journal.fault("adding the timeline to a report", err)
		assemble.Lanes(rec)
		return
	}
	*rec.Report = refined
}

func (p *Pipeline) stamp(s *report.Summary) {
	s.Service, s.Instance, s.Build = p.Service, p.Instance, p.Build
}
