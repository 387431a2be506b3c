package capture

import (
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
)

// runPeriodic does what is due by the clock: partial reports, culprits, counts,
// the periodic dump and log lines.
func (p *Pipeline) runPeriodic() {
	rounds, periods := time.NewTicker(400*time.Millisecond), time.NewTicker(p.Period)
	defer rounds.Stop()
	defer periods.Stop()
	p.Process.Update()
	for stopping, round := false, 0; !stopping; round++ {
		select {
		case <-periods.C:
			p.rotate()
			continue
		case <-rounds.C:
		case <-p.stop:
			stopping = true
		}
		// With the budget spent, final reports come first, and the rest gets a turn in some rounds only.
		rarely := round%3 == 0
		p.Budget.Spend(budget.Measure(p.Process.Update))
		if err := safe.Call(func() error { p.saveHung(stopping, rarely); return nil }); err != nil {
			p.log.fault("saving hung requests", err)
		}
		p.dropEndedBefore(clock.Now() - maxWait)
		if p.Budget.Level() > partialLevel {
			p.saveCulprits(culpritSaves)
		} else if round%3 == 1 {
			p.saveCulprits(1)
		}
		if rarely {
			p.saveCounts()
		}
		p.Stats.NoticeLosses()
		p.log.flush(clock.Now())
	}
}

func (p *Pipeline) rotate() {
	p.rotating.Lock()
	defer p.rotating.Unlock()
	_, saved := p.guard("saving the period's groups", func() error {
		if dump := p.sign(p.Groups.Rotate()); len(dump.Groups) > 0 {
			return p.Store.SavePeriod(dump)
		}
		return nil
	})
	if !saved {
		p.failedPeriods.Add(1)
	}
}

func (p *Pipeline) sign(dump *period.Period) *period.Period {
	dump.Service, dump.Instance, dump.Build = p.Service, p.Instance, p.Build
	return dump
}
