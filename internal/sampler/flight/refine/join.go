package refine

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/interval"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/report"
)

// joinLanes returns the members' lanes, and what the ticks' lanes add to them.
func (r *refiner) joinLanes() []report.Lane {
	handler := r.ticks[0]
	handler.ID, handler.Intervals = r.req.Handler, overlay(handler.Intervals, r.order[0].intervals)
	lanes := []report.Lane{handler}

	membersByName := map[string][]*member{}
	for _, m := range r.order[1:] {
		if len(m.intervals) > 0 {
			lanes = append(lanes, report.Lane{Name: m.name, Role: m.role, ID: m.id, Intervals: m.intervals})
			membersByName[m.name] = append(membersByName[m.name], m)
		}
	}

	ticks := slices.Clone(r.ticks[1:])
	lanesByName := map[string][]*report.Lane{}
	for i := range ticks {
		if lane := &ticks[i]; lane.Role != report.Thread {
			lanesByName[lane.Name] = append(lanesByName[lane.Name], lane)
		}
	}
	for name, alike := range lanesByName {
		for _, s := range r.Stretches {
			r.deduct(alike, membersByName[name], s)
		}
		if members := membersByName[name]; len(alike) == 1 && len(members) == 1 && members[0].parent == nil {
			joinPast(&lanes[slices.IndexFunc(lanes, func(l report.Lane) bool { return l.ID == members[0].id })], alike[0])
		}
	}
	return append(lanes, slices.DeleteFunc(ticks, func(lane report.Lane) bool { return len(lane.Intervals) == 0 })...)
}

// joinPast moves what ticks saw of a lone goroutine before recording began into its lane.
func joinPast(lane, past *report.Lane) {
	if past.Role == lane.Role && !slices.ContainsFunc(past.Intervals, func(iv report.Interval) bool {
		return iv.Alike > 0 || iv.End > lane.Intervals[0].Start
	}) {
		lane.Intervals, past.Intervals = slices.Concat(past.Intervals, lane.Intervals), nil
	}
}

// deduct takes the members out of tick lanes of the same name, within s. What
// remains are goroutines that began before s and were never recognised.
func (r *refiner) deduct(lanes []*report.Lane, members []*member, s *history.Stretch) {
	window := r.within(s)
	unknown := 0
	switch {
	case r.partial:
		unknown = math.MaxInt
	case s.From <= r.req.From:
	case len(members) == 0:
		return
	default:
		first := history.Range{From: window.From, To: window.From + 1}
		for _, lane := range lanes {
			for _, iv := range overlapping(lane.Intervals, first) {
				unknown += 1 + iv.Alike
			}
		}
		for _, m := range members {
			if m.parent == nil && m.terms[0].From <= window.From || m.intervals[0].Start <= window.From && m.intervals[len(m.intervals)-1].End > window.From {
				unknown--
			}
		}
	}

	remains := make([][]report.Interval, len(lanes))
	if unknown > 0 {
		for _, slot := range r.slots(lanes, members, window) {
			r.deductSlot(lanes, slot, unknown, remains)
		}
	}
	for i, lane := range lanes {
		kept := extendWithin(nil, lane.Intervals, history.Range{From: r.req.From, To: window.From})
		for _, iv := range remains[i] {
			kept = interval.Extend(kept, iv)
		}
		lane.Intervals = extendWithin(kept, lane.Intervals, history.Range{From: window.To, To: r.req.To})
	}
}

// slot is a time in which no tick lane changes, with the members' time in it.
type slot struct {
	history.Range
	total   time.Duration
	byStack map[int]time.Duration
}

// goroutines returns how many it takes to spend d in the slot. It rounds up,
// since a tick also stands for some time after a goroutine has ended.
func (s slot) goroutines(d time.Duration) int { return int((d + s.Duration() - 1) / s.Duration()) }

func (r *refiner) slots(lanes []*report.Lane, members []*member, window history.Range) []slot {
	var edges []clock.Time
	for _, lane := range lanes {
		for _, iv := range overlapping(lane.Intervals, window) {
			edges = append(edges, max(iv.Start, window.From), min(iv.End, window.To))
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	var slots []slot
	for i := 1; i < len(edges); i++ {
		slots = append(slots, slot{Range: history.Range{From: edges[i-1], To: edges[i]}, byStack: map[int]time.Duration{}})
	}
	for _, m := range members {
		for _, iv := range m.intervals {
			id := r.stacks.id(iv.Stack)
			for i := sort.Search(len(slots), func(i int) bool { return slots[i].To > iv.Start }); i < len(slots) && slots[i].From < iv.End; i++ {
				d := slots[i].Intersect(rangeOf(iv)).Duration()
				slots[i].total += d
				slots[i].byStack[id] += d
			}
		}
	}
	return slots
}

// deductSlot appends to remains, lane by lane, at most limit goroutines that no
// member accounts for.
func (r *refiner) deductSlot(lanes []*report.Lane, s slot, limit int, remains [][]report.Interval) {
	type group struct {
		lane        int
		iv          report.Interval
		unexplained int
	}
	var groups []group
	seen := 0
	for i, lane := range lanes {
		for _, iv := range overlapping(lane.Intervals, s.Range) {
			seen += 1 + iv.Alike
			groups = append(groups, group{i, iv, 1 + iv.Alike - s.goroutines(s.byStack[r.stacks.id(iv.Stack)])})
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.unexplained, a.unexplained) })
	left := min(limit, seen-s.goroutines(s.total))
	for _, g := range groups {
		if n := min(left, g.unexplained); n > 0 {
			iv := placed(g.iv, s.Range)
			iv.Alike = n - 1
			remains[g.lane] = interval.Extend(remains[g.lane], iv)
			left -= n
		}
	}
}
