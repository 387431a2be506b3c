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

// holdersByTrace returns those that handed on what a cause waited for.
func (b *builder) holdersByTrace(c *cause) (found holders) {
	var all []turn
	var traced time.Duration
	for _, w := range c.handed {
		all, traced = b.turnsDuring(all, w), traced+w.part.Duration()
	}
	found.unseen = 1 - float64(traced)/float64(c.total)
	byName, owners := map[string][]turn{}, map[uint64]evidence.Owner{}
	slices.SortStableFunc(all, longestFirst)
	for _, t := range all {
		owner, known := owners[t.holder]
		if !known && b.members[t.holder] == nil {
			owner = ownerOf(t)
		}
		name := cmp.Or(owner.Name, b.read(t.released, report.Running).lane)
		owners[t.holder], byName[name] = owner, append(byName[name], t)
	}
	groups := slices.SortedFunc(maps.Values(byName), func(a, b []turn) int {
		return cmp.Or(cmp.Compare(heldFor(b), heldFor(a)), cmp.Compare(a[0].holder, b[0].holder))
	})
	for i, turns := range groups[:min(len(groups), maxBlames)] {
		longest, held := turns[0], heldFor(turns)
		h := &holder{share: float64(held) / float64(traced), many: slices.ContainsFunc(turns, func(t turn) bool { return t.holder != longest.holder })}
		h.Blame = report.Blame{
			Goroutine: longest.holder, RequestID: owners[longest.holder].ID, RequestName: owners[longest.holder].Name,
			Released: longest.released, Held: held, For: longest.Duration(), Probable: traced < c.total/4,
		}
		if i == 0 {
			// The trail has gaps, so one holder that stands far above the others will do.
			if h.share >= 0.25 && (len(groups) == 1 || held >= 3*heldFor(groups[1])) {
				h.share = max(h.share, 0.5)
			}
			h.Doing, h.state, h.DoingFor = b.mainActivity(turns)
			h.outweighs = !h.many
			// Whoever answers on a channel may be doing the request's own work.
			c.served = !c.kind.ForHolder() && c.kind != stack.HTTPPool && !longest.paired && h.RequestID == "" || b.members[longest.holder] != nil
		}
		found.list = append(found.list, h)
	}
	return found
}

// mainActivity returns what holders spent most of their turns on, and how much. The longest turn is first.
func (b *builder) mainActivity(turns []turn) (report.Stack, report.State, time.Duration) {
	type activity struct {
		wait      stack.Key
		computing string // or the function: its samples fall on many lines
	}
	totals, stacks := map[activity]time.Duration{}, map[activity]report.Interval{}
	var most activity
	for _, t := range turns[:min(len(turns), maxTurnsExamined)] {
		spans, _ := t.rec.Spans(t.holder, t.Range, maxTurnSpans)
		if len(spans) == 0 {
			continue
		}
		work, track := newWork(b), track{t.rec, spans}
		bursts := work.add(t.holder, "", track)
		work.sort()
		for _, iv := range work.describe(nil, track, bursts) {
			key := activity{wait: stack.KeyOf(iv.Stack)}
			if site := b.read(iv.Stack, iv.State).site; iv.State != report.Blocked && iv.State != report.Syscall && site != nil {
				key, iv.Stack, iv.State = activity{computing: site.Func}, iv.Stack[:slices.Index(iv.Stack, site)+1], report.Running
			}
			if totals[key], stacks[key] = totals[key]+iv.Duration(), iv; totals[key] > totals[most] {
				most = key
			}
		}
	}
	return stacks[most].Stack, stacks[most].State, totals[most]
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
