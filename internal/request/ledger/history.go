package ledger

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

// Caps on one shard's history.
const (
	maxShort = 1024
	maxLong  = 128
	longHold = time.Second
	// A record of this age is overwritten rather than its ring grown.
	keepFor = time.Minute

	// Once this many records end within a second, like holds are summed if they begin
	// in the same slice of time and end in the same.
	busy  = 32
	slice = 250 * time.Millisecond
)

// history is the holds that are over. Short ones cannot push out long ones.
type history struct{ short, long ring }

func (h *history) add(rec *record) {
	if rec.held >= longHold {
		h.long.add(rec, maxLong)
	} else if !h.short.merge(rec) {
		h.short.add(rec, maxShort)
	}
}

// ring is records in order of their end, near enough.
type ring struct {
	records []record
	oldest  int
	lost    clock.Time // the end of the last record that was overwritten
}

// back returns the record that is n before the newest.
func (r *ring) back(n int) *record {
	i := r.oldest - 1 - n
	if i < 0 {
		i += len(r.records)
	}
	return &r.records[i]
}

func (r *ring) add(rec *record, limit int) {
	expired := len(r.records) > 0 && rec.To-r.records[r.oldest].To > keepFor
	if !expired && len(r.records) < limit {
		if r.oldest > 0 {
			r.records, r.oldest = append(r.records[r.oldest:len(r.records):len(r.records)], r.records[:r.oldest]...), 0
		}
		r.records = append(r.records, *rec)
		return
	}
	if !expired {
		Dropped.Add(1)
	}
	r.lost = max(r.lost, r.records[r.oldest].To)
	r.records[r.oldest] = *rec
	r.oldest = (r.oldest + 1) % len(r.records)
}

func (r *ring) merge(rec *record) bool {
	if len(r.records) < busy || rec.To-r.back(busy-1).To > time.Second {
		return false
	}
	for n := range min(len(r.records), 2*busy) {
		like := r.back(n)
		if like.To/slice < rec.To/slice {
			break
		}
		if like.place == rec.place && like.From/slice == rec.From/slice && like.Route == rec.Route && like.Method == rec.Method {
			both, held := evidence.Range{From: min(like.From, rec.From), To: max(like.To, rec.To)}, like.held+rec.held
			if rec.longest > like.longest {
				*like = *rec
			}
			like.Range, like.held = both, held
			return true
		}
	}
	return false
}

// during appends the records that overlap a time, and reports whether none is lost.
func (r *ring) during(list []record, when evidence.Range) (_ []record, whole bool) {
	for i := range r.records {
		if r.records[i].Intersect(when).Duration() > 0 {
			list = append(list, r.records[i])
		}
	}
	return list, r.lost <= when.From
}
