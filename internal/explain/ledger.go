package explain

import (
	"cmp"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// holdersByLedger returns the holders that a wrapper or the application put on record.
func (b *builder) holdersByLedger(c *cause) holders {
	res := c.resource
	var waited, held time.Duration
	for _, wait := range res.Waits {
		waited += wait.Duration()
	}
	for _, h := range res.Holders {
		held += h.Held
	}
	// A pool that was far from full was waited for because it was connecting.
	capacity := max(held, waited*time.Duration(res.Units), waited/2, 1)
	end := res.Waits[len(res.Waits)-1].To

	found, byName := holders{units: res.Units}, map[string]*holder{}
	for _, h := range res.Holders {
		one := &holder{share: float64(h.Held) / float64(capacity), many: h.Units > 1 || h.Held > h.Longest, state: h.Doing.State, inDatabase: isDatabaseLock(res)}
		one.Blame = report.Blame{
			Resource: res.Resource, RequestName: h.Name, RequestID: h.RequestID, Goroutine: h.Goroutine,
			Taken: h.Taken, Units: h.Units, For: h.Longest, Doing: h.Doing.Stack, Activity: b.activityOf(&h, res),
		}
		if h.Ended != 0 {
			one.Ended = max(end-h.Ended, 1)
		}
		if one.session = h.Session; h.Session != "" {
			one.RequestName = cmp.Or(h.Name, "another session")
		}
		if h.Deadlock && found.deadlock == "" {
			found.deadlock = b.heldBy(one, res.Units)
		}
		c.listed = append(c.listed, one)
		// One request name at several places is one holder.
		name := cmp.Or(h.Name, b.functionOf(one))
		if same := byName[name]; same != nil {
			same.share, same.Units, same.many = same.share+one.share, same.Units+one.Units, true
		} else {
			byName[name] = new(*one)
			found.list = append(found.list, byName[name])
		}
	}
	for _, h := range found.list {
		// Short holds, but so many of them that little is left for anyone else.
		h.outweighs = h.share >= 0.9 && h.For >= longHold/3
	}
	return found
}

func isDatabaseLock(res *evidence.ResourceWait) bool { return strings.HasSuffix(res.Noun, " lock") }

// activityOf says what a holder of res is doing.
func (b *builder) activityOf(h *evidence.Holder, res *evidence.ResourceWait) string {
	awaited, doing := h.Awaits, report.Interval{Stack: h.Doing.Stack, State: h.Doing.State}
	if awaited == res.Resource && !isDatabaseLock(res) {
		awaited = "another"
	}
	switch site := b.read(doing.Stack, doing.State).site; {
	case h.Ended != 0:
	case awaited != "" && site != nil:
		return "waiting for " + awaited + " at " + place(site)
	case awaited != "":
		return "waiting for " + awaited
	case h.Call != nil && h.Call.Kind == "sql" && doing.Stack != nil && !stack.Calls(doing.Stack, clients["sql"]...):
		return b.activity(doing.Stack, doing.State) + ", with " + shortStatement(h.Call.What, longestStatement/2) + " still open"
	case h.Call != nil && h.Call.Kind == "sql":
		return "in " + shortStatement(h.Call.What, longestStatement)
	case h.Call != nil && h.Call.Kind == "redis":
		return "in " + h.Call.What
	case h.Call != nil:
		return "waiting for " + cmp.Or(h.Call.Target, h.Call.What)
	case h.Doing.Stack != nil:
		return b.activity(h.Doing.Stack, h.Doing.State)
	}
	return ""
}
