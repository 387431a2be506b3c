package scene

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

var blamelessScenes = []Scene{{
	Name: "fan-out", Title: "A stream of fan-outs has one slow child",
	Victims: Load{Path: "/event", PerSecond: 30}, Function: "loadReviews", Says: []string{"loadReviews"},
	build: func(s *service) func() {
		e := &eventPage{service: s}
		s.handle("/event", e.assemble)
		return func() { e.degraded.Store(true) }
	},
}, {
	Name: "turns", Title: "Equal requests take turns on one lock, each for a call",
	Victims: Load{Path: "/number", Clients: 24}, Function: "drawNumber", Says: []string{"turn", "drawNumber|callAPI"},
	build: func(s *service) func() {
		q := &queue{service: s}
		s.handle("/number", q.inTurn(q.drawNumber))
		return nil
	},
}, {
	Name: "turns-sync", Title: "Every request syncs a file under one mutex",
	Victims: Load{Path: "/scan", Clients: 70}, Function: "syncJournal", Says: []string{"turn", "syncJournal|Sync"},
	build: func(s *service) func() {
		q := &queue{service: s}
		s.handle("/scan", q.inTurn(q.syncJournal))
		return nil
	},
}, {
	Name: "nobody", Title: "Nobody is to blame, while unrelated locks and pools are held for long",
	Victims: Load{Path: "/weather", PerSecond: 30},
	Causes:  append(crowding("/revenue"), Load{Path: "/audit", Clients: 2}),
	build: func(s *service) func() {
		s.handle("/revenue", s.newBoxOffice(time.Minute).sumRevenue)
		s.handle("/audit", (&venue{service: s}).auditSales)
		s.handle("/weather", (&forecast{venue: venue{service: s}}).showWeather)
		return nil
	},
}}

type eventPage struct {
	*service
	degraded atomic.Bool
}

func (e *eventPage) assemble(r *http.Request) error {
	t := e.timeRequest(r, 30*ms)
	defer t.stop()
	parts := []func(context.Context) error{e.loadArtist, e.loadArtist, e.loadReviews, e.loadSeats, e.loadSeats, e.loadSeats}
	errs := make([]error, len(parts))
	var children sync.WaitGroup
	for i, load := range parts {
		children.Go(func() { errs[i] = load(r.Context()) })
	}
	children.Wait()
	return errors.Join(errs...)
}

func (e *eventPage) loadArtist(ctx context.Context) error { return e.callAPI(ctx, e.client, 25*ms) }
func (e *eventPage) loadSeats(ctx context.Context) error  { return e.callAPI(ctx, e.client, 10*ms) }

func (e *eventPage) loadReviews(ctx context.Context) error {
	if e.degraded.Load() {
		return e.callAPI(ctx, e.client, 350*ms)
	}
	return e.callAPI(ctx, e.client, 5*ms)
}

type queue struct {
	*service
	mu sync.Mutex
}

func (q *queue) inTurn(work func(context.Context) error) func(*http.Request) error {
	return func(r *http.Request) error {
		t := q.timeRequest(r, 0)
		defer t.stop()
		q.mu.Lock()
		defer q.mu.Unlock()
		t.served()
		return work(r.Context())
	}
}

func (q *queue) drawNumber(ctx context.Context) error { return q.callAPI(ctx, q.client, 15*ms) }

// syncJournal syncs for 5 ms, however fast the disk is.
func (q *queue) syncJournal(context.Context) error {
	journal, err := os.OpenFile(filepath.Join(q.Dir, "..", "journal"), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer journal.Close()
	_, err = journal.WriteString("scanned\n")
	for start := time.Now(); err == nil && time.Since(start) < 5*ms; {
		err = journal.Sync()
	}
	return err
}

type forecast struct {
	venue
	requests atomic.Int64
}

// showWeather is slow by itself, in three ways. It also takes a lock that is like
// the ones that others hold, but free.
func (f *forecast) showWeather(r *http.Request) error {
	defer f.timeRequest(r, 0).stop()
	f.mu.Lock()
	f.price++
	f.mu.Unlock()
	switch f.requests.Add(1) % 3 {
	case 0:
		time.Sleep(320 * ms)
		return nil
	case 1:
		answer := make(chan error, 1)
		go func() { answer <- f.callAPI(r.Context(), f.client, 320*ms) }()
		return <-answer
	}
	return f.callAPI(r.Context(), f.client, 320*ms)
}
