package ledger

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/label/callers"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// maxHolders caps the holders of one wait.
const maxHolders = 32

// during returns the holds that overlap a time, and whether that is all of them.
// Those still open come with what their requests did at a moment, unless that is 0.
func (r *Resource) during(when evidence.Range, moment, now clock.Time) (records []record, whole bool) {
	var open []openHold
	whole = true
	for i := range r.shards {
		s := r.shards[i].Load()
		if s == nil {
			continue
		}
		var short, long bool
		s.mu.Lock()
		records, short = s.past.short.during(records, when)
		records, long = s.past.long.during(records, when)
		for _, h := range s.open {
			if h.serial != 0 && h.from < when.To {
				open = append(open, h)
			}
		}
		whole = whole && short && long && s.missed <= when.From && (s.missed == 0 || len(s.free) > 0)
		s.mu.Unlock()
	}
	for i := range open {
		records = append(records, open[i].at(now, moment))
	}
	return records, whole
}

// heldDuring spreads a sum of holds evenly over its range.
func (rec *record) heldDuring(when evidence.Range) time.Duration {
	return time.Duration(rec.units() * float64(rec.Intersect(when).Duration()))
}

// units returns how many units the record stands for, on average.
func (rec *record) units() float64 { return float64(rec.held) / float64(max(1, rec.Duration())) }

func (rec *record) covers(moment clock.Time) bool { return rec.From <= moment && moment < rec.To }

func (r *Resource) size(since clock.Time) int {
	if r.pool == nil {
		return r.units
	}
	units, _, _ := r.pool.State(since)
	return units
}

// explain returns who held the resource during the waits of the request with the
// id self, which began at start. The waits are in order, and apart.
func (r *Resource) explain(waits []evidence.Range, self uint64, start, now clock.Time) evidence.ResourceWait {
	// Not the very end, by which a holder has made way.
	longest := slices.MaxFunc(waits, func(a, b evidence.Range) int { return cmp.Compare(a.Duration(), b.Duration()) })
	moment := longest.To - 1 - longest.Duration()/10
	records, whole := r.during(evidence.Range{From: waits[0].From, To: waits[len(waits)-1].To}, moment, now)
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(b.longest, a.longest) })

	type origin struct {
		method, route string
		place         *callers.Place
	}
	var holders []evidence.Holder
	var units []float64
	byOrigin, byKey := map[origin]int{}, map[holderKey]int{}
	for i := range records {
		rec := &records[i]
		var held time.Duration
		for _, w := range waits {
			held += rec.heldDuring(w)
		}
		if held == 0 {
			continue
		}
		// Several stacks may be one place in the application.
		from := origin{rec.Method, rec.Route, rec.place}
		at, known := byOrigin[from]
		if !known {
			h := rec.holder()
			if at, known = byKey[keyOf(&h)]; !known {
				at, holders, units = len(holders), append(holders, h), append(units, 0)
			}
			byOrigin[from], byKey[keyOf(&h)] = at, at
		}
		holders[at].Held += held
		if rec.covers(moment) {
			units[at] += rec.units()
			holders[at].Own = holders[at].Own || rec.ID == self && rec.held == rec.longest
		}
	}
	stuck := (&deadlock{moment: moment, now: now, seen: map[*Resource]bool{}}).holds(r)
	for i := range holders {
		holders[i].Units, holders[i].Deadlock = int(math.Round(units[i])), stuck && units[i] > 0
	}
	sortHolders(holders)
	return evidence.ResourceWait{
		Resource: r.name, Noun: r.noun, Units: r.size(start), Waits: waits,
		Holders: slices.Clone(holders[:min(len(holders), maxHolders)]), Partial: !whole || len(holders) > maxHolders,
	}
}

// holder returns the record's longest hold.
func (rec *record) holder() evidence.Holder {
	h := evidence.Holder{Goroutine: rec.goroutine, Taken: stackOf(rec.place), Longest: rec.longest}
	if rec.ID != 0 {
		h.Name, h.RequestID, h.Ended = strings.TrimPrefix(rec.Method+" "+rec.Route, " "), requestID(rec.ID), rec.Ended
	}
	if a := rec.doing; a != nil {
		h.Call = a.call.Report()
		if r := a.wait.awaited(rec.To); r != nil {
			h.Awaits = r.name
		}
	}
	return h
}

// awaited returns the resource that the wait was for, or nil.
func (w *wait) awaited(until clock.Time) *Resource {
	if w.resource != nil || w.Duration() == 0 {
		return w.resource
	}
	seen := w.Range
	if w.serial != 0 {
		seen.To -= sampleGap
	}
	if seen.To = min(seen.To, until); seen.Duration() == 0 {
		return nil
	}
	return fullPool(seen, 0, clock.Now())
}

func requestID(id uint64) string { return fmt.Sprintf("%016x", id) }

// stackOf returns a place's stack, without the frames of this module's wrappers at its tip.
func stackOf(place *callers.Place) report.Stack {
	frames, cut := place.Frames()
	var s report.Stack
	for _, f := range slices.Backward(frames) {
		s = append(s, stack.Intern(report.Frame{Func: f.Function, File: f.File, Line: f.Line, Inlined: f.Func == nil}))
	}
	return stack.Tidy(slices.DeleteFunc(s, isWrapper), cut)
}

// isWrapper reports the frames that lie between a taker and Hold.
func isWrapper(f *report.Frame) bool {
	pkg, _ := stack.Split(f.Func)
	pkg, ours := strings.CutPrefix(pkg, "github.com/tailprof/tailprof/")
	return ours && !strings.HasSuffix(f.File, "_test.go") &&
		(pkg == "execctx" || pkg == "internal/request/ledger" || strings.HasPrefix(pkg, "middleware/"))
}

// holderKey tells holders apart: by name, and by place in the application.
type holderKey struct {
	name, file string
	line       int
}

func keyOf(h *evidence.Holder) holderKey {
	if len(h.Taken) == 0 {
		return holderKey{name: h.Name}
	}
	f := h.Taken[len(h.Taken)-1]
	if i := stack.Application(h.Taken); i >= 0 {
		f = h.Taken[i]
	}
	return holderKey{h.Name, f.File, f.Line}
}

func sortHolders(holders []evidence.Holder) {
	slices.SortStableFunc(holders, func(a, b evidence.Holder) int { return cmp.Compare(b.Held, a.Held) })
}
