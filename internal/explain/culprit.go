package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// A wrong name is worse than none: it sends someone to the wrong team. Three sources
// can say who held what a cause waited for, and one rule chooses among the holders.

// A holder that keeps a lock for this long does more than take its turn.
const longHold = 30 * time.Millisecond

// holder is the holders with one request name, or without any, one function.
type holder struct {
	report.Blame
	state      report.State // in Doing
	share      float64      // of all that there was of the resource during the wait
	inDatabase bool         // it holds a lock there, and Taken is only where it took its connection
	session    string       // of a holder outside the process
	many       bool         // it is more than one goroutine or request
	// outweighs reports that it has more of the resource than its place in the queue explains.
	outweighs bool
}

// holders is what one source knows of a cause.
type holders struct {
	list     []*holder
	units    int     // 0 if unknown
	unseen   float64 // the share of the wait that the source has nothing of
	unsure   bool    // more seem to hold it than can
	deadlock string  // how, if none of them can go on

	// What choose makes of them: a culprit, or that they only take turns, or neither.
	culprit *holder
	turns   bool
}

// findHolders asks the sources, the surest first.
func (b *builder) findHolders(c *cause) holders {
	if c.resource != nil {
		return b.choose(c, b.holdersByLedger(c))
	}
	counted, traced := b.choose(c, b.holdersByCensus(c)), b.choose(c, b.holdersByTrace(c))
	switch seen, handed := counted.culprit, traced.culprit; {
	case seen != nil && handed != nil && seen.Goroutine == handed.Goroutine:
		seen.Probable, seen.Released = false, handed.Released
		if seen.Doing == nil {
			seen.Doing, seen.state = handed.Doing, handed.state
		}
	// Of a pool, the trace follows only the unit that the request got, which a fellow victim may have had.
	case len(counted.list) == 0, handed != nil && counted.units <= 1 && counted.deadlock == "" && (seen == nil || !handed.Probable):
		return traced
	}
	return counted
}

// choose names the holder that had most of the resource, unless it only did as the request itself does.
func (b *builder) choose(c *cause, h holders) holders {
	if len(h.list) == 0 {
		return h
	}
	slices.SortStableFunc(h.list, func(a, b *holder) int { return cmp.Compare(b.share, a.share) })
	var total float64
	for _, one := range h.list {
		total += one.share
		one.Wait, one.Waited, one.Held = c.stack, c.total, min(cmp.Or(one.Held, scaled(c.total, one.share)), c.total)
		one.DoingFor = min(one.DoingFor, one.Held)
	}
	top := h.list[0]
	dominant := top.share >= 0.5 && (len(h.list) == 1 || top.share >= 1.5*h.list[1].share)
	equal := b.ownTime(top) > min(top.For, c.total)/2
	switch {
	case h.deadlock != "":
		h.culprit = top
	case h.unsure || total < 0.5:
	case !dominant:
		h.turns = equal || top.For < c.total/2 && top.Ended == 0
	case top.Ended > 0, top.outweighs && !equal && top.RequestName != b.Facts.Name:
		h.culprit = top
	case top.RequestName == b.Facts.Name && top.For < c.total*3/4, top.For < longHold, equal:
		h.turns = true
	default:
		h.culprit = top
	}
	// Those ahead in the queue take turns at the end of any wait.
	h.turns = h.turns && total*(1-h.unseen) >= 0.5
	return h
}

// ownTime returns how long the request itself spent on what a holder was doing.
func (b *builder) ownTime(h *holder) time.Duration {
	key := b.keyOf(report.Interval{Stack: h.Doing, State: h.state})
	if key.kind.ForHolder() || key.kind == stack.Channel { // which may be the queue itself
		return 0
	}
	return b.spent[key]
}

// name returns the culprit as a summary has it, or "" if it has no name.
func (b *builder) name(h *holder) string {
	f := b.functionOf(h)
	if h.RequestName == "" || f == "" {
		return h.RequestName + f
	}
	return h.RequestName + " in " + f
}

// functionOf returns the application's function that took the resource. A helper
// that the waiter went through too tells nothing, so then it is the function that
// the helper called, or else the one that called it.
func (b *builder) functionOf(h *holder) string {
	taken := firstOf(h.Taken, h.Released, h.Doing)
	place := b.app.Place(taken)
	if place < 0 {
		return ""
	}
	candidates := report.Stack{taken[place]}
	if stack.IsBelow(h.Doing, taken[:place+1]) {
		candidates = append(candidates, h.Doing[place+1:]...)
	}
	for _, f := range slices.Backward(taken[:place]) {
		candidates = append(candidates, f)
	}
	for i, f := range candidates {
		if (i == 0 || !b.app.IsLibrary(f)) && !slices.ContainsFunc(h.Wait, func(own *report.Frame) bool { return own.Func == f.Func }) {
			return function(f)
		}
	}
	return function(taken[place])
}

func firstOf(stacks ...report.Stack) report.Stack {
	for _, s := range stacks {
		if len(s) > 0 {
			return s
		}
	}
	return nil
}

// noteCandidates names in the detail those whom the verdict cannot choose among.
func (b *builder) noteCandidates(c *cause, h holders) {
	var names []string
	for _, one := range h.list[:min(len(h.list), maxBlames)] {
		if name := b.name(one); name != "" {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		b.note("No culprit is named for %s, since no one holder is known to account for most of it. Candidates: %s.", c.describe(), strings.Join(names, "; "))
	}
}
