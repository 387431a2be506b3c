package ledger

import (
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

// deadlock is a search from a resource through those that its holders wait for.
type deadlock struct {
	moment, now clock.Time
	seen        map[*Resource]bool
}

// holds reports whether all of r is held by goroutines that wait for resources of
// which the same is true. In doubt it is false.
func (d *deadlock) holds(r *Resource) bool {
	const maxResources = 16
	if d.seen[r] {
		return true // one that is not stuck ends the whole search
	}
	d.seen[r] = true
	if len(d.seen) > maxResources || r.handedOn.Load() {
		return false
	}
	records, _ := r.during(evidence.Range{From: d.moment, To: d.moment + 1}, d.moment, d.now)
	if len(records) < max(1, r.size(0)) {
		return false
	}
	takers := map[uint64]bool{}
	for i := range records {
		rec := &records[i]
		// One that takes unit after unit of a semaphore does so for the goroutines that it starts.
		if rec.doing == nil || r.pool == nil && takers[rec.goroutine] {
			return false
		}
		takers[rec.goroutine] = true
		w := &rec.doing.wait
		if d.moment < w.From || d.moment >= w.To {
			return false
		}
		if next := w.awaited(rec.To); next == nil || !d.holds(next) {
			return false
		}
	}
	return true
}
