package locks

import (
	"slices"

	"github.com/tailprof/tailprof/internal/sampler/code/flow"
)

// hold is a lock that a function has, or may have, at some point.
type hold struct {
	ref
	at         uintptr
	certain    bool       // on every path
	when       condition  // makes it certain, once a branch shows it
	needsPair  bool       // it is a hold only if the function also releases it
	releasedBy flow.Value // a func value that a helper returned with it
}

// condition is that node has the value want, and none of the others that it still may.
type condition struct {
	node   *flow.Node
	want   int64
	others outcomes
}

// outcomes is a set of small values. The largest stands for all that are larger.
type outcomes uint32

const minOutcome, maxOutcome = -1, 30

func outcome(v int64) outcomes {
	if v < minOutcome || v > maxOutcome {
		v = maxOutcome
	}
	return 1 << (v - minOutcome)
}

func (h *hold) onlyIf(node *flow.Node, want int64, possible ...int64) {
	h.certain, h.when = false, condition{node: node, want: want}
	for _, v := range possible {
		if v != want {
			h.when.others |= outcome(v)
		}
	}
}

func (r ref) alike(other ref) bool {
	return r.kind == other.kind && r.mode == other.mode && flow.Alike(r.addr, other.addr)
}

// mayAlias reports whether two refs that are not alike could be one lock all the
// same. A package's locks are its own, and a field has one offset.
func (r ref) mayAlias(other ref) bool {
	a, b := r.addr, other.addr
	switch {
	case r.kind != other.kind || r.mode != other.mode:
		return false
	case flow.Alike(a.Plus(-a.Off), b.Plus(-b.Off)):
		return a.Off == b.Off
	case r.mode == viaInterface:
		return false
	}
	bothFields := !a.IsConstant() && !b.IsConstant() && a.Off != 0 && b.Off != 0
	return (r.pkg == other.pkg || r.pkg == "" || other.pkg == "") && (!bothFields || a.Off == b.Off)
}

// opposite returns the use of a channel that r undoes. A mutex's release has the
// mode of its hold already.
func (r ref) opposite() ref {
	switch r.mode {
	case send:
		r.mode = receive
	case receive:
		r.mode = send
	}
	return r
}

func (h hold) endedBy(r ref) bool {
	return h.alike(r.opposite()) || h.kind != Channel && h.mayAlias(r)
}

// holds is the state of the locks at one point of a function.
type holds struct {
	holds    []hold // in the order of their taking
	released []ref  // on any path, without having been taken here
}

const maxHolds = 24

func (s holds) clone() holds { return holds{slices.Clone(s.holds), slices.Clone(s.released)} }

func (s holds) equal(t holds) bool {
	return slices.Equal(s.holds, t.holds) && slices.Equal(s.released, t.released)
}

// pairing identifies a hold apart from the point where it is looked at.
type pairing struct {
	at   uintptr
	addr flow.Value
}

func (h hold) pairing() pairing { return pairing{h.at, h.addr} }

// apply applies a step's early or late events. ended lists the channels whose holds
// the step has ended so far: that use of them begins no hold.
func (a *analysis) apply(s *holds, events []event, ended []ref) []ref {
	for _, e := range events {
		switch {
		case e.verb == callsResult:
			s.holds = slices.DeleteFunc(s.holds, func(h hold) bool {
				ends := h.releasedBy == e.releasedBy && h.releasedBy != flow.Value{}
				a.paired[h.pairing()] = a.paired[h.pairing()] || ends
				return ends
			})
		case e.kind == Channel:
			if slices.ContainsFunc(ended, e.alike) {
				continue
			}
			if a.release(s, e.opposite()) {
				ended = append(ended, e.ref)
			} else if e.verb == takes {
				a.take(s, e.hold)
			}
		case e.verb == takes:
			a.take(s, e.hold)
		case !a.release(s, e.ref) && e.verb == releases && !slices.ContainsFunc(s.released, e.alike):
			s.released = append(s.released, e.ref)
		}
	}
	return ended
}

func (a *analysis) take(s *holds, h hold) {
	if i := slices.IndexFunc(s.released, h.alike); i >= 0 && h.certain {
		s.released = slices.Delete(s.released, i, i+1) // the caller has it again
		return
	}
	if i := slices.IndexFunc(s.holds, func(other hold) bool { return other.pairing() == h.pairing() }); i >= 0 {
		a.repeated[h.pairing()] = true
		s.holds = slices.Delete(s.holds, i, i+1)
	}
	if len(s.holds) < maxHolds {
		s.holds = append(s.holds, h)
	}
}

// release ends the hold of r. If it is unclear which that is, none that it could
// be is certain any longer.
func (a *analysis) release(s *holds, r ref) (found bool) {
	best, bestScore := -1, 0
	for i, h := range s.holds {
		if !h.alike(r) {
			continue
		}
		score := 1
		if h.certain {
			score += 2
		}
		if h.addr == r.addr {
			score++
		}
		if score >= bestScore {
			best, bestScore = i, score
		}
	}
	if best >= 0 {
		a.paired[s.holds[best].pairing()] = true
		s.holds = slices.Delete(s.holds, best, best+1)
		return true
	}
	for i := range s.holds {
		if h := &s.holds[i]; r.kind != Channel && h.mayAlias(r) {
			h.certain, h.when, found = false, condition{}, true
			a.paired[h.pairing()] = true
		}
	}
	return found
}
