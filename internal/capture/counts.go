package capture

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

const maxKinds = 1024

// counts is the slow requests that get no report, until the store has their number.
type counts struct {
	mu      sync.Mutex
	unsaved map[incident.Kind]*incident.Count
	// words has, for each kind, what the last report of one said of its wait.
	words map[kind][2]string
}

// learn notes the words of a report, which are finer than a cheap look's.
func (c *counts) learn(k kind, s *report.Summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.words == nil || len(c.words) == maxKinds {
		c.words = map[kind][2]string{}
	}
	c.words[k] = [2]string{s.Cause, s.WaitsFor}
}

// summary returns what is known of a request without a report.
func (c *counts) summary(p *pending) report.Summary {
	s := p.summary
	c.mu.Lock()
	defer c.mu.Unlock()
	if words, ok := c.words[p.kind]; ok {
		s.Cause, s.WaitsFor = words[0], words[1]
	}
	return s
}

func (c *counts) add(p *pending) {
	s := c.summary(p)
	k, end := incident.KindOf(s), s.Start.Add(s.Duration)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved[k] == nil && len(c.unsaved) >= maxKinds {
		k.Name, k.Group, k.Cause, k.WaitsFor = "(other)", aggregate.OverflowKey, otherCauses, ""
	}
	if c.unsaved == nil {
		c.unsaved = map[incident.Kind]*incident.Count{}
	}
	count := c.unsaved[k]
	if count == nil {
		count = &incident.Count{Kind: k, First: s.Start, Last: end}
		c.unsaved[k] = count
	}
	count.First, count.Last = slices.MinFunc([]time.Time{count.First, s.Start}, time.Time.Compare), slices.MaxFunc([]time.Time{count.Last, end}, time.Time.Compare)
	count.Requests++
}

// list returns the counts, and with reset, begins anew.
func (c *counts) list(reset bool) (all []incident.Count) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for count := range maps.Values(c.unsaved) {
		all = append(all, *count)
	}
	if reset {
		c.unsaved = nil
	}
	return all
}

func (p *Pipeline) saveCounts() {
	p.rotating.Lock()
	defer p.rotating.Unlock()
	if all := p.counts.list(true); len(all) > 0 {
		p.log.counted(all)
		p.guard("saving the counts of slow requests", func() error { return p.Store.SaveCounts(all) })
	}
}
