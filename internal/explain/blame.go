package explain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const (
	maxBlames        = 5
	maxTurnsExamined = 32   // for what holders were doing
	maxTurnSpans     = 2000 // of one such turn
)

func heldFor(turns []turn) (total time.Duration) {
	for _, t := range turns {
		total += t.Duration()
	}
	return total
}

func longestFirst(a, b turn) int { return cmp.Compare(b.Duration(), a.Duration()) }

// blameByTrace looks for the goroutine that held the resource for most of a cause's waits.
func (b *builder) blameByTrace(c *cause) (report.Blame, bool) {
	var all []turn
	var traced time.Duration
	for _, w := range c.handed {
		all, traced = b.turnsDuring(all, w), traced+w.part.Duration()
	}
	byHolder := map[uint64][]turn{}
	for _, t := range all {
		byHolder[t.holder] = append(byHolder[t.holder], t)
	}
	holders := slices.SortedFunc(maps.Values(byHolder), func(a, b []turn) int {
		return cmp.Or(cmp.Compare(heldFor(b), heldFor(a)), cmp.Compare(a[0].holder, b[0].holder))
	})
	if len(holders) == 0 {
		return report.Blame{}, false
	}

	turns, held := holders[0], heldFor(holders[0])
	standsOut := held >= traced/4 && (len(holders) == 1 || held >= 3*heldFor(holders[1]))
	if held < traced/2 && !standsOut {
		if len(holders) > 1 && heldFor(all) >= traced/2 {
			doing, _ := b.activity(all)
			b.note("The wait in %s was a queue: %d goroutines took turns, none for more than %v, mostly in %s.",
				b.placeName(c.stack), len(holders), held.Round(100*time.Microsecond), b.placeName(doing))
		}
		return report.Blame{}, false
	}

	longest := slices.MinFunc(turns, longestFirst)
	blame := report.Blame{Wait: c.stack, Waited: c.total, Goroutine: longest.holder, Held: min(held, c.total), Released: longest.released}
	blame.Doing, blame.DoingFor = b.activity(turns)
	if owner := ownerOf(longest); owner.ID != b.Facts.ID && b.members[longest.holder] == nil {
		blame.RequestID, blame.RequestName = owner.ID, owner.Name
	}
	return blame, true
}

// activity returns what holders spent most of their turns on, and how much.
func (b *builder) activity(turns []turn) (report.Stack, time.Duration) {
	type activity struct {
		wait      stack.Key
		computing string // or the function: its samples fall on many lines
	}
	totals, stacks := map[activity]time.Duration{}, map[activity]report.Stack{}
	var most activity
	slices.SortFunc(turns, longestFirst)
	for _, t := range turns[:min(len(turns), maxTurnsExamined)] {
		spans, _ := t.rec.Spans(t.holder, t.Range, maxTurnSpans)
		if len(spans) == 0 {
			continue
		}
		work, track := newWork(b), track{t.rec, spans}
		bursts := work.add(t.holder, "", track)
		work.sort()
		for _, iv := range work.describe(nil, track, bursts) {
			key, frames := activity{wait: stack.KeyOf(iv.Stack)}, iv.Stack
			if site := b.read(frames, iv.State).site; iv.State != report.Blocked && iv.State != report.Syscall && site != nil {
				key, frames = activity{computing: site.Func}, frames[:slices.Index(frames, site)+1]
			}
			if totals[key], stacks[key] = totals[key]+iv.Duration(), frames; totals[key] > totals[most] {
				most = key
			}
		}
	}
	return stacks[most], totals[most]
}

// ownerOf returns the request that a holder, or one that started it, worked for.
func ownerOf(t turn) evidence.Owner {
	goroutine := t.holder
	for range maxAncestry {
		birth, born := t.rec.Birth(goroutine)
		// What a request leaves running when it ends is a background job.
		if owner := t.rec.Owner(goroutine, t.Range); owner.ID != "" || !born {
			return owner
		} else if parent := t.rec.Owner(birth.Parent, evidence.Range{From: birth.At, To: birth.At + 1}); parent.ID != t.rec.Owner(birth.Parent, t.Range).ID {
			break
		}
		goroutine = birth.Parent
	}
	return evidence.Owner{}
}

// placeName returns the application's function nearest to the tip.
func (b *builder) placeName(s report.Stack) string {
	if site := b.read(s, report.Blocked).site; site != nil {
		return site.Func
	}
	return cmp.Or(stack.Tip(s), "unknown code")
}
