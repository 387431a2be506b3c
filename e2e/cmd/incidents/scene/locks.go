package scene

import (
	"context"
	"net/http"
	"sync"
	"time"
)

var lockScenes = []Scene{{
	Name: "mutex", Title: "A route holds a mutex across a call",
	Victims: Load{Path: "/price", PerSecond: 40}, Causes: []Load{{Path: "/reprice", Clients: 2}},
	Culprits: []string{"/reprice"}, Function: "fetchPrices", units: 1,
	build: func(s *service) func() {
		s.handle("/reprice", s.newVenue().fetchPrices)
		return nil
	},
}, {
	Name: "mutex-busy", Title: "A goroutine computes under a mutex",
	Victims:  Load{Path: "/price", PerSecond: 40},
	Culprits: []string{"solveSeating", "tryArrangements"}, Function: "solveSeating", units: 1,
	build: func(s *service) func() {
		v := s.newVenue()
		return func() { go every(150*ms, v.solveSeating) }
	},
}, {
	Name: "mutex-shards", Title: "Two routes hold different shards of one table",
	Victims: Load{Path: "/price", PerSecond: 40}, Causes: []Load{{Path: "/audit", Clients: 2}, {Path: "/reprice", Clients: 2}},
	Culprits: []string{"/reprice"}, Function: "fetchPrices", units: 1,
	build: func(s *service) func() {
		shards := []venue{{service: s}, {service: s}}
		s.handle("/price", shards[1].showPrice)
		s.handle("/reprice", shards[1].fetchPrices)
		s.handle("/audit", shards[0].auditSales)
		return nil
	},
}, {
	Name: "rwmutex-writer", Title: "A job holds an `RWMutex` for writing",
	Victims:  Load{Path: "/listing", PerSecond: 40},
	Culprits: []string{"reload-programme"}, Function: "reloadProgramme", units: 1,
	build: func(s *service) func() {
		p := s.newProgramme()
		return func() {
			go every(100*ms, func() { _ = s.profiler.Do(context.Background(), "reload-programme", p.reloadProgramme) })
		}
	},
}, {
	Name: "rwmutex-reader", Title: "A long reader keeps out a quick writer, and so all readers",
	Victims: Load{Path: "/listing", PerSecond: 40}, Causes: []Load{{Path: "/feed", Clients: 1}},
	Culprits: []string{"/feed"}, Function: "streamFeed", units: 1,
	build: func(s *service) func() {
		p := s.newProgramme()
		s.handle("/feed", p.streamFeed)
		return func() { go every(40*ms, p.countView) }
	},
}}

// every runs job for good, with a pause after each run.
func every(pause time.Duration, job func()) {
	for {
		job()
		time.Sleep(pause)
	}
}

type venue struct {
	*service
	price int
	mu    sync.Mutex
}

func (s *service) newVenue() *venue {
	v := &venue{service: s}
	s.handle("/price", v.showPrice)
	return v
}

func (v *venue) showPrice(r *http.Request) error {
	defer v.timeRequest(r, 0).stop()
	v.mu.Lock()
	v.price++
	v.mu.Unlock()
	return nil
}

func (v *venue) fetchPrices(r *http.Request) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer v.holding()()
	return v.callAPI(r.Context(), v.client, 450*ms)
}

func (v *venue) auditSales(r *http.Request) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.callAPI(r.Context(), v.client, 1500*ms)
}

func (v *venue) solveSeating() {
	v.mu.Lock()
	done := v.holding()
	v.price = tryArrangements(600 * ms)
	done()
	v.mu.Unlock()
}

// tryArrangements computes until d has passed.
func tryArrangements(d time.Duration) (best int) {
	for start := time.Now(); time.Since(start) < d; {
		for i := range 50_000 {
			best = best*31 + i
		}
	}
	return best
}

type programme struct {
	*service
	sync.RWMutex
	views int
}

func (s *service) newProgramme() *programme {
	p := &programme{service: s}
	s.handle("/listing", p.showListing)
	return p
}

func (p *programme) showListing(r *http.Request) error {
	t := p.timeRequest(r, 0)
	defer t.stop()
	p.RLock()
	defer p.RUnlock()
	t.served()
	return nil
}

func (p *programme) reloadProgramme(ctx context.Context) error {
	p.Lock()
	defer p.Unlock()
	defer p.holding()()
	return p.callAPI(ctx, p.client, 700*ms)
}

func (p *programme) streamFeed(*http.Request) error {
	p.RLock()
	defer p.RUnlock()
	defer p.holding()()
	for range 15 {
		time.Sleep(50 * ms)
	}
	return nil
}

func (p *programme) countView() {
	p.Lock()
	p.views++
	p.Unlock()
}
