package ledger

import (
	"slices"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
)

// maxFound caps a request's resources from Blocked.
const maxFound = 16

// Blocked records a wait whose holders were found elsewhere, such as inside a
// database. Calls with the same resource and noun add up, and time that an earlier
// one covered counts once. It fills in each holder's Held and Own.
func (u *User) Blocked(resource, noun string, during evidence.Range, holders ...evidence.Holder) {
	resource = safe.Clip(resource, maxName)
	self := requestID(u.identity().ID)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.finished || during.Duration() == 0 {
		return
	}
	u.ownWaits()
	i := slices.IndexFunc(u.found, func(w evidence.ResourceWait) bool { return w.Resource == resource && w.Noun == noun })
	if i < 0 && len(u.found) < maxFound {
		i, u.found = len(u.found), append(u.found, evidence.ResourceWait{Resource: resource, Noun: noun})
	}
	if i < 0 || len(u.found[i].Waits) == maxWaits {
		u.dropped.Add(1)
		return
	}
	w := &u.found[i]
	before := length(w.Waits)
	w.Waits = union(append(w.Waits, during))
	for _, h := range holders {
		h.Name, h.Held, h.Own = safe.Clip(h.Name, maxName), length(w.Waits)-before, h.RequestID == self
		switch j := slices.IndexFunc(w.Holders, func(known evidence.Holder) bool { return keyOf(&known) == keyOf(&h) }); {
		case j >= 0:
			h.Held, h.Longest = h.Held+w.Holders[j].Held, max(h.Longest, w.Holders[j].Longest)
			w.Holders[j] = h
		case len(w.Holders) < maxHolders:
			w.Holders = append(w.Holders, h)
		default:
			w.Partial = true
		}
	}
	sortHolders(w.Holders)
}
