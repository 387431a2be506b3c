package scene

import (
	"cmp"
	"net/http"
	"strings"
	"sync"
	"time"
)

// stopwatch is the service's own record of who held and who waited. It owes
// nothing to tailprof.
type stopwatch struct {
	mu       sync.Mutex
	holds    []*span
	requests []*timedRequest
}

// span has no end while it lasts.
type span struct{ from, to time.Time }

type timedRequest struct {
	traceID     string
	whole, wait span
}

// holding notes that the culprit has one unit of the resource, until done.
func (w *stopwatch) holding() (done func()) {
	hold := &span{from: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds = append(w.holds, hold)
	return func() { w.end(hold) }
}

// timer times one possible victim.
type timer struct {
	watch *stopwatch
	*timedRequest
}

// timeRequest starts the timing of a request whose wait begins after usual, which
// is what its own work takes.
func (w *stopwatch) timeRequest(r *http.Request, usual time.Duration) timer {
	_, rest, _ := strings.Cut(r.Header.Get("Traceparent"), "-")
	traceID, _, _ := strings.Cut(rest, "-")
	now := time.Now()
	t := timer{w, &timedRequest{traceID, span{from: now}, span{from: now.Add(usual)}}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, t.timedRequest)
	return t
}

// served ends the wait.
func (t timer) served() { t.watch.end(&t.wait) }

// stop ends the request, and the wait if it still lasts.
func (t timer) stop() {
	t.served()
	t.watch.end(&t.whole)
}

func (w *stopwatch) end(s *span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.to = cmp.Or(s.to, time.Now())
}

// Findings are the trace ids of the victims: the requests that were slow, and
// lost most of their time to the planted fault.
type Findings struct {
	Ended   []string
	Hanging []string // for a second or more
}

func (w *stopwatch) findings(units int) (found Findings) {
	const leastShare = 2.0 / 3
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for _, r := range w.requests {
		took := cmp.Or(r.whole.to, now).Sub(r.whole.from)
		if took <= Threshold || w.lost(r.wait, now, units).Seconds() < leastShare*took.Seconds() {
			continue
		}
		if !r.whole.to.IsZero() {
			found.Ended = append(found.Ended, r.traceID)
		} else if took >= time.Second {
			found.Hanging = append(found.Hanging, r.traceID)
		}
	}
	return found
}

// lost returns the length of a wait, weighted by the culprit's share of the units.
func (w *stopwatch) lost(wait span, now time.Time, units int) (lost time.Duration) {
	const steps = 50
	step := cmp.Or(wait.to, now).Sub(wait.from) / steps
	if units == 0 {
		return step * steps
	}
	for i := range time.Duration(steps) {
		at, held := wait.from.Add(i*step+step/2), 0
		for _, h := range w.holds {
			if at.After(h.from) && at.Before(cmp.Or(h.to, now)) {
				held++
			}
		}
		lost += step * time.Duration(min(held, units)) / time.Duration(units)
	}
	return lost
}
