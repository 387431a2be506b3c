package scene

import (
	"context"
	"net/http"
	"sync"
	"time"
)

func once(paths ...string) (loads []Load) {
	for _, path := range paths {
		loads = append(loads, Load{Path: path, Clients: 1, Once: true})
	}
	return loads
}

var hangScenes = []Scene{{
	Name: "stuck", Title: "A holder never lets go", Hangs: true,
	Victims:  Load{Path: "/price", PerSecond: 15},
	Culprits: []string{"announceChange"}, Function: "announceChange", units: 1,
	build: func(s *service) func() {
		v := s.newVenue()
		return func() { go v.announceChange(make(chan int)) }
	},
}, {
	Name: "hung-fetch", Title: "A key set is fetched under a mutex, and the fetch hangs", Hangs: true,
	Victims: Load{Path: "/account", PerSecond: 15}, Causes: once("/session"),
	Culprits: []string{"/session", "keyFor"}, Function: "fetchKeys", units: 1,
	build: func(s *service) func() {
		k := &keySet{service: s, keys: map[string]bool{"old": true}}
		s.handle("/session", func(r *http.Request) error { return k.keyFor(r.Context(), "new") })
		s.handle("/account", func(r *http.Request) error {
			defer s.timeRequest(r, 0).stop()
			return k.keyFor(r.Context(), "old")
		})
		return nil
	},
}, {
	Name: "opposite-order", Title: "Two locks are taken in opposite order", Hangs: true,
	Victims: Load{Path: "/wallet", PerSecond: 15}, Causes: once("/gift", "/resale"),
	Culprits: []string{"/gift", "/resale"}, Function: "moveTicket", Says: []string{"deadlock"}, units: 1,
	build: func(s *service) func() {
		first, second := new(wallet), new(wallet)
		var both sync.WaitGroup
		both.Add(2)
		s.handle("/gift", func(*http.Request) error { return s.moveTicket(first, second, &both) })
		s.handle("/resale", func(*http.Request) error { return s.moveTicket(second, first, &both) })
		s.handle("/wallet", func(r *http.Request) error {
			defer s.timeRequest(r, 0).stop()
			first.mu.Lock()
			defer first.mu.Unlock()
			return nil
		})
		return nil
	},
}, {
	Name: "read-twice", Title: "A read lock is taken twice, with a writer between", Hangs: true,
	Victims: Load{Path: "/listing", PerSecond: 15}, Causes: once("/brochure"),
	// The writer is the other half of the cycle.
	Culprits: []string{"/brochure", "countView"}, Function: "layOutBrochure", Says: []string{"deadlock"}, units: 1,
	build: func(s *service) func() {
		p := s.newProgramme()
		s.handle("/brochure", p.layOutBrochure)
		return func() { go every(20*ms, p.countView) }
	},
}}

// announceChange sends to a listener that is gone.
func (v *venue) announceChange(listener chan<- int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer v.holding()()
	listener <- v.price
}

type keySet struct {
	*service
	mu   sync.Mutex
	keys map[string]bool
}

func (k *keySet) keyFor(ctx context.Context, id string) error {
	k.mu.Lock()
	if k.keys[id] {
		k.mu.Unlock()
		return nil
	}
	err := k.fetchKeys(ctx)
	k.keys[id] = err == nil
	k.mu.Unlock()
	return err
}

func (k *keySet) fetchKeys(ctx context.Context) error {
	defer k.holding()()
	return k.callAPI(ctx, k.client, 24*time.Hour)
}

type wallet struct {
	tickets int
	mu      sync.Mutex
}

func (s *service) moveTicket(from, to *wallet, both *sync.WaitGroup) error {
	from.mu.Lock()
	defer from.mu.Unlock()
	defer s.holding()()
	both.Done()
	both.Wait()
	to.mu.Lock()
	defer to.mu.Unlock()
	from.tickets, to.tickets = from.tickets-1, to.tickets+1
	return nil
}

func (p *programme) layOutBrochure(*http.Request) error {
	p.RLock()
	defer p.RUnlock()
	defer p.holding()()
	for p.viewCount() >= 0 { // until the writer comes between
		time.Sleep(10 * ms)
	}
	return nil
}

func (p *programme) viewCount() int {
	p.RLock()
	defer p.RUnlock()
	return p.views
}
