package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/fakedb"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
)

const (
	victimRoute, culpritRoute = "GET /cart", "GET /export"

	incidentPool = 2
	exportTime   = 2 * time.Second
	cartTimeout  = time.Second
	threshold    = 500 * time.Millisecond // tailprof's default
)

var statements = [...]string{
	"SELECT id FROM sessions WHERE token = $1 AND expires > now()",
	"SELECT plan FROM customers WHERE id = $1",
	"SELECT count(*) FROM orders WHERE customer = $1 AND state = 'open'",
	"SELECT sum(price) FROM items JOIN orders ON orders.id = items.order_id WHERE customer = $1",
	"UPDATE customers SET visits = visits + 1 WHERE id = $1 RETURNING visits",
}

// serveOrders is serveRecords with its nap divided among five statements.
func (s *workload) serveOrders(w http.ResponseWriter, r *http.Request) {
	data, _ := json.Marshal(s.records)
	for _, statement := range statements {
		if err := fakedb.Query(r.Context(), s.db, statement, referenceNap/time.Duration(len(statements))); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	answer(w, data)
}

func (s *workload) serveExport(w http.ResponseWriter, r *http.Request) {
	err := fakedb.Hold(r.Context(), s.db, func(tx fakedb.Querier) error {
		return fakedb.Query(r.Context(), tx, "SELECT count(*) FROM orders WHERE created > $1", exportTime)
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// serveCart counts itself as a victim if it was slow.
func (s *workload) serveCart(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(r.Context(), cartTimeout)
	defer cancel()
	if err := fakedb.Query(ctx, s.db, statements[1], 0); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.victims.Sent++; time.Since(start) > threshold {
		s.victims.Slow++
	}
}

// fullPool sends exports as fast as the pool serves them, with three more always
// waiting. A freed connection goes to a waiter at random, so some carts get one
// in time: of 125 a second, at least 100 are slow.
func fullPool(i int) (calls []call) {
	if i < incidentPool+3 || i%int(exportTime/incidentPool/requestGap) == 0 {
		calls = append(calls, call{path: "/export", slow: true})
	}
	if i > 50 && i%8 == 0 {
		calls = append(calls, call{path: "/cart", slow: true})
	}
	return calls
}

// victims counts the requests of the victims' route.
type victims struct {
	Sent, Slow                        int // by the workload
	Counted, Incidents, Saved, Blamed int // by tailprof
}

func (v *victims) read(pages inspect.Pages, dir string) error {
	saved, err := inspect.Saved(dir)
	if err != nil {
		return err
	}
	for _, entry := range saved {
		if entry.Name != victimRoute {
			continue
		}
		if v.Saved++; strings.HasPrefix(entry.Culprit, culpritRoute) {
			v.Blamed++
		}
	}
	incidents, err := pages.Incidents()
	v.Counted, v.Incidents = inspect.Counted(incidents, victimRoute)
	return err
}

func incidentCells(r row) []string {
	if r.beside == nil || r.subject != ours {
		return nil
	}
	sum := func(count func(victims) int) (total int) {
		for _, p := range r.pairs {
			total += count(p.subject.Victims)
		}
		return total
	}
	saved := sum(func(v victims) int { return v.Saved })
	return []string{
		r.title, fmt.Sprint(sum(func(v victims) int { return v.Sent })), fmt.Sprint(sum(func(v victims) int { return v.Slow })),
		fmt.Sprint(sum(func(v victims) int { return v.Counted })),
		spread("%.0f", r.each(func(p *pair) float64 { return float64(p.subject.Victims.Incidents) })),
		spread("%.1f", r.each(func(p *pair) float64 { return p.subject.change("captured") / float64(r.seconds) })),
		fmt.Sprint(saved), fmt.Sprintf("%.1f", 100*float64(sum(func(v victims) int { return v.Blamed }))/float64(saved)),
	}
}
