package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Incident is slow requests with one reason. Its texts are untrusted.
type Incident struct {
	// ID can change as the incident grows, but [Find] knows the earlier ones.
	ID       string
	From, To time.Time // the first start and the last end
	Ongoing  bool      // a request runs, or one ended within Gap
	Service  string

	Cause   string // the commonest
	Culprit string // empty if there is none, or it is unknown
	// CulpritProbable reports that the culprit was only deduced, or seen by too few.
	CulpritProbable bool
	// CulpritID is the id of one of the culprit's requests that has a profile, if any.
	CulpritID string

	Requests       int // all, with the culprit's own and those that were not saved
	Victims        int // without the culprit's own
	Saved, Running int

	Groups, Routes, Instances []Share // the most requests first

	members []*member
	ids     []uint64 // sorted
}

// Share is the part of an incident's requests with one group, name or instance.
type Share struct {
	Key      string
	Requests int
}

func describe(r *run, now time.Time) *Incident {
	in := &Incident{
		From: time.Unix(0, r.start).UTC(), To: time.Unix(0, r.end).UTC(), Ongoing: now.UnixNano()-r.end <= int64(Gap),
		Service: r.members[0].Service, Requests: r.requests, members: r.members,
	}
	kinds, naming := map[*Kind]int{}, map[*Kind]int{}
	var firstVictim, culprit *member
	for _, m := range r.members {
		kinds[m.Kind] += m.Requests
		if m.culprit == r.key {
			naming[m.Kind] += m.Requests
		}
		if !m.isCulprit() {
			in.Victims += m.Requests
			firstVictim = cmp.Or(firstVictim, m)
		}
		if m.name == r.key && m.ID != 0 && m.explainsMoreThan(culprit) {
			culprit = m
		}
		if m.ID != 0 {
			in.ids = append(in.ids, m.ID)
		}
		if m.Saved {
			in.Saved += m.Requests
		}
		if m.Running {
			in.Running++
		}
	}
	slices.Sort(in.ids)
	in.Groups = shares(kinds, func(k *Kind) string { return k.Group })
	in.Routes = shares(kinds, func(k *Kind) string { return k.Name })
	in.Instances = shares(kinds, func(k *Kind) string { return k.Instance })
	in.Cause = shares(kinds, func(k *Kind) string { return k.Cause })[0].Key
	in.Culprit, in.CulpritProbable = nameCulprit(naming)
	if culprit != nil {
		in.CulpritID = fmt.Sprintf("%016x", culprit.ID)
	}
	in.ID = anchorOf(cmp.Or(firstVictim, r.members[0]), in.Culprit).String()
	return in
}

// explainsMoreThan orders the culprit's requests: one that victims named, then one
// that was no victim itself, then the longest.
func (m *member) explainsMoreThan(other *member) bool {
	switch {
	case other == nil:
		return true
	case m.HeldUpOthers != other.HeldUpOthers:
		return m.HeldUpOthers
	case m.isCulprit() != other.isCulprit():
		return m.isCulprit()
	}
	return m.End-m.Start > other.End-other.Start
}

// nameCulprit returns the commonest of the names that victims give one culprit,
// with a function if any has one.
func nameCulprit(naming map[*Kind]int) (name string, probable bool) {
	named, seen := 0, false
	for k, n := range naming {
		named, seen = named+n, seen || !k.CulpritProbable
	}
	for _, s := range shares(naming, func(k *Kind) string { return k.Culprit }) {
		if name = s.Key; (&Kind{Culprit: name}).culprit() != name {
			break
		}
	}
	return name, named > 0 && (!seen || named < minRequests)
}

func shares(kinds map[*Kind]int, keyOf func(*Kind) string) []Share {
	sums := map[string]int{}
	for k, n := range kinds {
		sums[keyOf(k)] += n
	}
	list := make([]Share, 0, len(sums))
	for key, n := range sums {
		list = append(list, Share{key, n})
	}
	slices.SortFunc(list, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Key, b.Key)) })
	return list
}

// Has reports whether the request with this id is one of the incident's.
func (in *Incident) Has(id uint64) bool {
	_, found := slices.BinarySearch(in.ids, id)
	return found
}

// LastVictim returns the id of the last request that named the culprit, or 0.
func (in *Incident) LastVictim() uint64 {
	for _, m := range slices.Backward(in.members) {
		if m.culprit == m.key && m.ID != 0 {
			return m.ID
		}
	}
	return 0
}

// Plot returns how many of the requests began in each step of whole seconds since
// From, in at most n steps. Those of a count are spread evenly over its time.
func (in *Incident) Plot(n int) (step time.Duration, requests []int) {
	length := in.To.Sub(in.From)
	step = (length / time.Duration(max(n, 1))).Truncate(time.Second) + time.Second
	requests = make([]int, length/step+1)
	at := func(t int64) int { return min(max(int((t-in.From.UnixNano())/int64(step)), 0), len(requests)-1) }
	for _, m := range in.members {
		first, last, left := at(m.Start), at(m.End), m.Requests
		for i := first; left > 0; i++ {
			steps := max(last-i+1, 1)
			part := (left + steps - 1) / steps
			requests[i] += part
			left -= part
		}
	}
	return step, requests
}
