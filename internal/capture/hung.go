package capture

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/stats"
)

const (
	firstPartial   = time.Second // after the threshold
	maxPartialGap  = 30 * time.Second
	urgentPartials = 16  // that are saved with the budget spent
	partialLevel   = 0.1 // final reports come first
	maxPartials    = 256 // requests with a partial report at once
)

// hung is the running requests that have a partial report.
type hung struct {
	// mu is held through each save, so that a partial report never follows the final one.
	mu   sync.Mutex
	byID map[string]partial

	saved   *atomic.Int64
	waiting atomic.Int64
}

type partial struct {
	next     clock.Time // when to save it again
	credited bool       // it has been counted for a culprit
}

func (h *hung) init(set *stats.Set) {
	h.byID = map[string]partial{}
	h.saved = set.Counter("partial_saves", "Partial reports of running requests that were saved.")
	set.Gauge("hung_unsaved", "Hung requests that have no partial report yet, for want of room or budget.",
		func() float64 { return float64(h.waiting.Load()) })
}

// replace saves a request's final report.
func (h *hung) replace(id string, save func(credited bool) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := save(h.byID[id].credited)
	if err == nil {
		delete(h.byID, id)
	}
	return err
}

// saveHung saves the partial reports that are due, or with all set, those of
// every request past its threshold.
func (p *Pipeline) saveHung(all, overdraw bool) {
	due, saved := p.hungDue(all)
	var waiting int64
	deadline := clock.Now() + 2*time.Second
	for i, d := range due {
		affordable := all || p.Budget.Level() > partialLevel || overdraw && d.first && i == 0 && saved < urgentPartials
		if clock.Now() > deadline || !affordable || !p.savePartial(d.request) {
			if d.first {
				waiting++
			}
		}
	}
	p.hung.waiting.Store(waiting)
}

type duePartial struct {
	request *request.Request
	first   bool
}

// hungDue returns the requests without a partial report first, and then the
// oldest; and how many have one.
func (p *Pipeline) hungDue(all bool) (due []duePartial, saved int) {
	h := &p.hung
	h.mu.Lock()
	defer h.mu.Unlock()
	running := p.Registry.Running(nil)
	p.discardOrphans(running)
	now := clock.Now()
	for _, r := range running {
		if now-r.Start() <= r.Threshold() {
			continue
		}
		last, known := h.byID[r.ID()]
		if !known {
			last.next = r.Start() + r.Threshold() + firstPartial
		}
		if now >= last.next || all {
			due = append(due, duePartial{r, !known})
		}
	}
	slices.SortFunc(due, func(a, b duePartial) int {
		if a.first != b.first {
			if a.first {
				return -1
			}
			return 1
		}
		return cmp.Compare(a.request.Start(), b.request.Start())
	})
	return due, len(h.byID)
}

// discardOrphans removes the partial reports of requests that will have no final
// one: they were skipped, given a longer SLA, or dropped. Otherwise they would
// read as interrupted after a restart.
func (p *Pipeline) discardOrphans(running []*request.Request) {
	if len(p.hung.byID) == 0 {
		return
	}
	// A request leaves the registry only after it was queued.
	orphans := maps.Clone(p.hung.byID)
	for _, r := range running {
		delete(orphans, r.ID())
	}
	for _, c := range p.queue.list() {
		delete(orphans, c.summary.ID)
	}
	for id := range orphans {
		p.Store.Discard(id)
		p.log.discarded(id)
		delete(p.hung.byID, id)
	}
}

func (p *Pipeline) savePartial(r *request.Request) bool {
	h := &p.hung
	h.mu.Lock()
	defer h.mu.Unlock()
	last, known := h.byID[r.ID()]
	if !known && len(h.byID) >= maxPartials {
		return false
	}
	if r.Ended() {
		return true
	}
	_, saved := p.guard("saving a hung request", func() error {
		rep := p.fullReport(r)
		if r.Ended() {
			return nil
		}
		rep.Group = p.Groups.Of(rep.Group, rep.Route != "", true).Key
		p.credit(rep, !last.credited)
		h.byID[rep.ID] = partial{clock.Now() + min(max(rep.Duration/2, firstPartial), maxPartialGap), last.credited || rep.CulpritID != ""}
		if err := p.Store.SaveReport(rep); err != nil {
			return err
		}
		h.saved.Add(1)
		if p.log.saved(rep); !known {
			p.log.slow(rep)
		}
		return nil
	})
	return saved
}
