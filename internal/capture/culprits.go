package capture

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

const (
	maxSuspects = 512
	maxCulprits = 256
	// In each round of the periodic work.
	culpritSaves = 2
)

// culprits sees to it that a request that held up others has a profile, which says so.
type culprits struct {
	mu sync.Mutex
	// suspects have ended without being saved, and a victim may yet name one. The oldest is first.
	suspects []suspect
	heldUp   map[string]*victims // by the culprit's id
}

type suspect struct {
	id      string
	request *request.Request
	ended   clock.Time
}

type victims struct {
	count, saved int // saved is the count in the culprit's file
	last         clock.Time
	request      *request.Request // the suspect, until it is saved
}

// Suspect keeps a request that has ended, and is not slow, for as long as its
// victims may wait to be saved. It runs on the request path.
func (p *Pipeline) Suspect(r *request.Request) { p.culprits.add(r.Keep()) }

func (c *culprits) add(kept *request.Request) {
	s := suspect{kept.ID(), kept, clock.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.suspects) == maxSuspects {
		c.suspects[0], c.suspects = suspect{}, c.suspects[1:]
	}
	c.suspects = append(c.suspects, s)
}

func (c *culprits) find(id string) *request.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.suspects, func(s suspect) bool { return s.id == id }); i >= 0 {
		return c.suspects[i].request
	}
	if v := c.heldUp[id]; v != nil {
		return v.request
	}
	return nil
}

// count returns how many saved requests have named this one.
func (c *culprits) count(id string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.heldUp[id]; v != nil {
		return v.count
	}
	return 0
}

// inMemory returns the request with this id, if it runs, waits to be saved or is a suspect.
func (p *Pipeline) inMemory(id string) *request.Request {
	if found, _ := p.find(id); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (p *Pipeline) loadSaved(id string) (*report.Report, error) {
	page, err := p.Store.Find(context.Background(), id)
	if err != nil || len(page.Requests) == 0 {
		return nil, err
	}
	return p.Store.Load(context.Background(), page.Requests[0])
}

// credit counts a victim for its culprit. It leaves no link to one that will have no profile.
func (p *Pipeline) credit(victim *report.Report, isNew bool) {
	id := victim.CulpritID
	if id == "" || id == victim.ID {
		return
	}
	r := p.inMemory(id)
	if r != nil {
		r.Suspect()
	} else if page, _ := p.Store.Find(context.Background(), id); len(page.Requests) == 0 {
		victim.CulpritID = ""
		return
	}
	c := &p.culprits
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heldUp[id] == nil && len(c.heldUp) < maxCulprits {
		c.heldUp[id] = new(victims)
	}
	if v := c.heldUp[id]; v != nil {
		if v.last = clock.Now(); isNew {
			v.count++
		}
		if i := slices.IndexFunc(c.suspects, func(s suspect) bool { return s.id == id }); i >= 0 {
			v.request = c.suspects[i].request
		}
	}
}

// saveCulprits saves some culprits whose files are missing or out of date, those
// with the most victims first. One that still runs or waits gets its count when it is saved.
func (p *Pipeline) saveCulprits(limit int) {
	c, now := &p.culprits, clock.Now()
	c.mu.Lock()
	due := slices.DeleteFunc(slices.Collect(maps.Keys(c.heldUp)), func(id string) bool { return c.heldUp[id].count == c.heldUp[id].saved })
	slices.SortFunc(due, func(a, b string) int {
		return c.heldUp[b].count - c.heldUp[b].saved - c.heldUp[a].count + c.heldUp[a].saved
	})
	c.suspects = slices.DeleteFunc(c.suspects, func(s suspect) bool { return now-s.ended > maxWait && c.heldUp[s.id] == nil || now-s.ended > 2*maxWait })
	maps.DeleteFunc(c.heldUp, func(_ string, v *victims) bool {
		return now-v.last > 2*maxWait && v.count == v.saved || now-v.last > time.Hour
	})
	c.mu.Unlock()

	for _, id := range due {
		if r := p.inMemory(id); limit > 0 && (r == nil || r == c.find(id)) {
			limit--
			p.guard("saving a culprit", func() error { return p.saveCulprit(id, r) })
		}
	}
}

// saveCulprit saves a suspect, or if that is nil, saves a report again.
func (p *Pipeline) saveCulprit(id string, r *request.Request) (err error) {
	count := p.culprits.count(id)
	defer p.culprits.noteSaved(id, count)
	rep, err := p.loadSaved(id)
	switch {
	case rep != nil && rep.State == report.Done:
		again := *rep
		again.HeldUp = count
		return p.Store.SaveReport(&again)
	case r == nil:
		return err
	}
	if rep = p.fullReport(r); rep.Duration <= rep.Threshold || rep.Threshold == 0 {
		rep.Notes = append(rep.Notes, "This request was not slow itself. It is saved because it held up others.")
	}
	return p.save(rep)
}

func (c *culprits) noteSaved(id string, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v := c.heldUp[id]; v != nil {
		v.saved, v.request = count, nil
	}
}

// addHoldersActivity says what the holders on record were doing, where their requests were sampled.
func (p *Pipeline) addHoldersActivity(o *evidence.Observation) {
	const most = 3 // of each resource's holders, which come the largest first
	for _, res := range o.Resources {
		for i := range res.Holders[:min(len(res.Holders), most)] {
			h, last := &res.Holders[i], res.Waits[len(res.Waits)-1]
			if h.RequestID == "" || h.Ended != 0 {
				continue
			}
			if r := p.inMemory(h.RequestID); r != nil {
				r.Suspect()
				h.Doing = explain.MainActivity(r.ObserveBriefly(), last)
			}
		}
	}
}
