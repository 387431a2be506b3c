package refine

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unsafe"

	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const (
	maxBlames        = 5
	maxWaitsPerBlame = 1000
	maxTurnsExamined = 32  // for what holders were doing
	maxTurnIntervals = 128 // kept of a holder's activity
)

// turn is the part of a hold during which the request waited.
type turn struct {
	*hold
	part    history.Range
	stretch *history.Stretch
}

func heldFor(turns []turn) (total time.Duration) {
	for _, t := range turns {
		total += t.part.Duration()
	}
	return total
}

func waitedFor(ends []*deadEnd) (total time.Duration) {
	for _, end := range ends {
		total += end.part.Duration()
	}
	return total
}

// blame names a holder for each place where the critical path waited long.
func (r *refiner) blame(p *path) []report.Blame {
	byStack := map[int][]*deadEnd{}
	for _, end := range p.ends {
		id := r.stacks.id(end.stack)
		byStack[id] = append(byStack[id], end)
	}
	worthIt := max(time.Millisecond, r.req.Duration()/50)
	places := slices.DeleteFunc(slices.Collect(maps.Values(byStack)), func(ends []*deadEnd) bool { return waitedFor(ends) < worthIt })
	slices.SortFunc(places, func(a, b []*deadEnd) int { return cmp.Compare(waitedFor(b), waitedFor(a)) })

	var blames []report.Blame
	for _, ends := range places {
		if len(blames) == maxBlames {
			break
		}
		if blame, ok := r.blameAt(ends); ok {
			blames = append(blames, blame)
			for _, end := range ends {
				end.blamed = true
			}
		}
	}
	return blames
}

// blameAt looks for the goroutine that held the resource for most of some waits
// at one place.
func (r *refiner) blameAt(ends []*deadEnd) (report.Blame, bool) {
	r.Holds.mu.Lock()
	defer r.Holds.mu.Unlock()
	waited, place := waitedFor(ends), ends[0]
	holders := r.holders(ends)
	if len(holders) == 0 {
		if place.Waker == 0 && isForHolder(place.wait) && waited >= r.req.Duration()/10 {
			r.note("No holder is named for the wait in %s: a holder shows only when it hands over, and this wait timed out or had not ended.", placeName(place.stack))
		}
		return report.Blame{}, false
	}

	turns, held := holders[0], heldFor(holders[0])
	standsOut := held >= waited/4 && (len(holders) == 1 || held >= 3*heldFor(holders[1]))
	if held < waited/2 && !standsOut {
		if all := slices.Concat(holders...); len(holders) > 1 && heldFor(all) >= waited/2 {
			doing, _ := r.activity(all)
			r.note("The wait in %s was a queue: %d goroutines took turns, none for more than %v, mostly in %s.",
				placeName(place.stack), len(holders), held.Round(100*time.Microsecond), placeName(doing))
		}
		return report.Blame{}, false
	}

	blame := report.Blame{Wait: place.stack, Waited: waited, Goroutine: turns[0].holder, Held: held}
	blame.Doing, blame.DoingFor = r.activity(turns)
	longest := slices.MaxFunc(turns, byLength)
	blame.Released = longest.released
	if id, name := r.employer(longest); id != r.req.ID && r.members[blame.Goroutine] == nil {
		blame.RequestID, blame.RequestName = id, name
	}
	return blame, true
}

func byLength(a, b turn) int { return cmp.Compare(a.part.Duration(), b.part.Duration()) }

// holders returns the turns during some waits by holder, the longest holder first.
func (r *refiner) holders(ends []*deadEnd) [][]turn {
	if len(ends) > maxWaitsPerBlame {
		ends = slices.SortedFunc(slices.Values(ends), func(a, b *deadEnd) int { return cmp.Compare(b.part.Duration(), a.part.Duration()) })
		ends = ends[:maxWaitsPerBlame]
	}
	byHolder := map[uint64][]turn{}
	for _, end := range ends {
		for h := r.Holds.ending(end.stretch, end.waiter.id, *end.Span, end.part.From); h != nil && h.To > end.part.From; h = h.earlier {
			if part := h.Intersect(end.part); part.Duration() > 0 && h.Duration() >= briefHold && h.holder != end.waiter.id {
				byHolder[h.holder] = append(byHolder[h.holder], turn{h, part, end.stretch})
			}
		}
	}
	return slices.SortedFunc(maps.Values(byHolder), func(a, b []turn) int {
		return cmp.Or(cmp.Compare(heldFor(b), heldFor(a)), cmp.Compare(a[0].holder, b[0].holder))
	})
}

// activity returns what holders spent most of their turns on, and how much.
func (r *refiner) activity(turns []turn) (report.Stack, time.Duration) {
	turns = slices.SortedFunc(slices.Values(turns), func(a, b turn) int { return byLength(b, a) })
	type activity struct {
		wait      int    // a stack's id
		computing string // or the function: its samples fall on many lines
	}
	totals := map[activity]time.Duration{}
	stacks := map[activity]report.Stack{}
	var most activity
	for _, t := range turns[:min(len(turns), maxTurnsExamined)] {
		for _, iv := range overlapping(r.Holds.activityOf(t), t.part) {
			key, frames := activity{wait: r.stacks.id(iv.Stack)}, iv.Stack
			if app := stack.Application(frames); iv.State != report.Blocked && iv.State != report.Syscall && app >= 0 {
				key, frames = activity{computing: frames[app].Func}, frames[:app+1:app+1]
			}
			totals[key] += rangeOf(iv).Intersect(t.part).Duration()
			stacks[key] = frames
			if totals[key] > totals[most] {
				most = key
			}
		}
	}
	return stacks[most], totals[most]
}

// activityOf returns the holder's intervals during a whole hold. The caller
// holds h.mu.
func (h *Holds) activityOf(t turn) []report.Interval {
	if t.activity == nil {
		if spans, _ := t.stretch.Spans(t.holder, t.Range, maxSpans); len(spans) > 0 {
			var work workSamples
			track := track{t.stretch, spans}
			bursts := work.add(t.holder, "", track)
			work.sort()
			t.activity = slices.Clone(new(stackSet).coarsen(work.describe(nil, track, bursts), maxTurnIntervals))
			h.size += int64(len(t.activity)) * int64(unsafe.Sizeof(report.Interval{}))
		}
	}
	return t.activity
}

// employer returns the request that a holder, or one that started it, worked for.
func (r *refiner) employer(t turn) (id, name string) {
	if id, name = r.Owner(t.holder, t.part); id != "" {
		return id, name
	}
	goroutine := t.holder
	for range maxAncestry {
		birth, ok := t.stretch.Birth(goroutine)
		if !ok {
			break
		}
		goroutine = birth.Parent
		if id, name = r.Owner(goroutine, history.Range{From: birth.At, To: birth.At + 1}); id != "" {
			// What a request leaves running when it ends is a background job.
			if still, _ := r.Owner(goroutine, t.part); still == id {
				return id, name
			}
			break
		}
	}
	return "", ""
}

// totalWaits adds to each blame the part of its wait that only ticks saw.
func (r *refiner) totalWaits(blames []report.Blame, critical []report.Interval) {
	for i := range blames {
		id := r.stacks.id(blames[i].Wait)
		for _, iv := range critical {
			if iv.Source != report.Exact && iv.State == report.Blocked && r.stacks.id(iv.Stack) == id {
				blames[i].Waited += iv.Duration()
			}
		}
	}
	slices.SortStableFunc(blames, func(a, b report.Blame) int { return cmp.Compare(b.Waited, a.Waited) })
}

func isForHolder(w wait) bool {
	return w.Reason == history.Mutex || w.Reason == history.Select && !mayBeForOwnWork(*w.Span)
}

// placeName returns the application's function nearest to the tip.
func placeName(frames report.Stack) string {
	if app := stack.Application(frames); app >= 0 {
		return frames[app].Func
	}
	return cmp.Or(tip(frames), "unknown code")
}
