package explain

import (
	"cmp"
	"slices"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// lanes returns the request's goroutines and threads, the handler first. No
// goroutine's time is in two lanes: where the trace has it, samples do not count.
func (b *builder) lanes() []report.Lane {
	handler := report.Lane{Name: "handler", Role: report.Handler, Intervals: overlay(b.withPhases(b.sampledHandler(), b.Handler), b.order[0].intervals)}
	if len(b.Trace.Recordings) > 0 {
		handler.ID = b.Handler
	}
	sampled := laneSet{index: map[laneKey]int{}}
	if b.partial {
		for _, s := range b.samples {
			_, others := split(s)
			b.addSampled(&sampled, s, others)
		}
		return append([]report.Lane{handler}, sampled.lanes...)
	}

	lanes, byName := []report.Lane{handler}, map[string][]int{}
	for _, m := range b.order[1:] {
		if len(m.intervals) > 0 {
			byName[m.name] = append(byName[m.name], len(lanes))
			lanes = append(lanes, report.Lane{Name: m.name, Role: m.role, ID: m.id, Intervals: m.intervals})
		}
	}
	at := b.during.From
	for _, rec := range append(slices.Clip(b.Trace.Recordings), evidence.Recording{Range: evidence.Range{From: b.during.To}}) {
		for s := range b.samplesIn(evidence.Range{From: at, To: rec.From}) {
			_, others := split(s)
			b.addSampled(&sampled, s, others)
		}
		unknown := map[string]int{}
		for _, stretch := range cutAtStarts(rec.Range, lanes[1:]) {
			for s := range b.samplesIn(stretch) {
				b.addSampled(&sampled, s, b.untraced(s, rec.Range, lanes, byName, unknown))
			}
		}
		at = rec.To
	}

	// A lone goroutine that is older than the recording has one lane, not two.
	for _, past := range sampled.lanes {
		_, several := sampled.index[laneKey{past.Role, past.Name, 0, 1}]
		if same := byName[past.Name]; len(same) == 1 && !several && past.Role == lanes[same[0]].Role && isPastOf(past, lanes[same[0]]) {
			lanes[same[0]].Intervals = slices.Concat(past.Intervals, lanes[same[0]].Intervals)
		} else {
			lanes = append(lanes, past)
		}
	}
	return lanes
}

func isPastOf(past, lane report.Lane) bool {
	return !slices.ContainsFunc(past.Intervals, func(iv report.Interval) bool { return iv.Alike > 0 || iv.End > lane.Intervals[0].Start })
}

// cutAtStarts cuts r wherever a lane begins. One long sample may stand for several
// goroutines in turn, of which the trace has only the later.
func cutAtStarts(r evidence.Range, lanes []report.Lane) (stretches []evidence.Range) {
	cuts := []clock.Time{r.From, r.From + r.Duration()}
	for _, lane := range lanes {
		if start := lane.Intervals[0].Start; start > r.From && start < r.To {
			cuts = append(cuts, start)
		}
	}
	slices.Sort(cuts)
	for cuts = slices.Compact(cuts); len(cuts) > 1; cuts = cuts[1:] {
		stretches = append(stretches, evidence.Range{From: cuts[0], To: cuts[1]})
	}
	return stretches
}

// samplesIn yields the samples, cut to r.
func (b *builder) samplesIn(r evidence.Range) func(func(evidence.Sample) bool) {
	return func(yield func(evidence.Sample) bool) {
		for _, s := range overlapping(b.samples, r, sampleRange) {
			if s.Range = s.Intersect(r); !yield(s) {
				return
			}
		}
	}
}

// untraced returns what a sample within a recording adds to the trace: native
// threads, and children that are older than the recording and whose ids are not
// known. Those can only become fewer, so unknown keeps their number by name.
func (b *builder) untraced(s evidence.Sample, rec evidence.Range, lanes []report.Lane, byName map[string][]int, unknown map[string]int) (rest []evidence.Goroutine) {
	_, others := split(s)
	surplus := map[string]int{}
	for _, g := range others {
		if g.Role == report.Child && rec.From > b.during.From && len(b.Children) == 0 {
			surplus[b.read(g.Stack, g.State).lane] += g.Count
		}
	}
	for name := range surplus {
		most, known := unknown[name]
		if known && most == 0 || !known && s.From > rec.From {
			surplus[name] = 0
			continue
		}
		for _, i := range byName[name] {
			surplus[name] -= min(1, len(overlapping(lanes[i].Intervals, s.Range, rangeOf)))
		}
		if surplus[name] = max(surplus[name], 0); known {
			surplus[name] = min(surplus[name], most)
		}
		unknown[name] = surplus[name]
	}
	for _, g := range others {
		if name := b.read(g.Stack, g.State).lane; g.Role != report.Thread {
			g.Count = min(g.Count, surplus[name])
			surplus[name] -= g.Count
		}
		if g.Count > 0 {
			rest = append(rest, g)
		}
	}
	return rest
}

// laneSet gives sampled goroutines of one name as few lanes as will hold them.
type laneSet struct {
	lanes []report.Lane
	index map[laneKey]int
}

type laneKey struct {
	role   report.Role
	name   string
	thread uint64
	nth    int
}

func (b *builder) addSampled(set *laneSet, s evidence.Sample, goroutines []evidence.Goroutine) {
	taken := map[laneKey]int{}
	for _, g := range goroutines {
		key := laneKey{role: g.Role, name: cmp.Or(g.Thread, b.read(g.Stack, g.State).lane)}
		if g.Role == report.Thread {
			key.thread = g.ID
		}
		taken[key]++
		key.nth = taken[key] - 1
		i, ok := set.index[key]
		if !ok {
			i, set.index[key] = len(set.lanes), len(set.lanes)
			set.lanes = append(set.lanes, report.Lane{Name: key.name, Role: g.Role, ID: key.thread})
		}
		set.lanes[i].Intervals = extendSampled(set.lanes[i].Intervals, intervalOf(&g, s.Range), s.Starved)
	}
}

// withPhases names the phase of each interval of a goroutine. A phase's times are
// exact, where a sample's label holds only for its instant.
func (b *builder) withPhases(intervals []report.Interval, goroutine uint64) []report.Interval {
	var phases []report.Interval
	for _, p := range b.Phases { // in order of their start, so that an inner one wins
		if p.Goroutine == goroutine && p.Start < p.End {
			phases = overlay(phases, []report.Interval{{Start: b.Start + p.Start, End: b.Start + p.End, Phase: p.Name}})
		}
	}
	if phases == nil {
		return intervals
	}
	var named []report.Interval
	for _, phase := range overlay([]report.Interval{{Start: b.during.From, End: b.during.To}}, phases) {
		for _, iv := range within(intervals, rangeOf(phase)) {
			iv.Phase = phase.Phase
			named = extend(named, iv)
		}
	}
	return named
}
