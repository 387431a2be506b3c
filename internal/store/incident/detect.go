package incident

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// maxRivals is the most culprits among which one wait's victims are shared out.
const maxRivals = 64

// Detect returns the incidents among the records, the last to begin first. A
// running request lasts until now.
func Detect(records []Record, now time.Time) []*Incident {
	var incidents []*Incident
	for _, r := range cluster(records, now) {
		if r.requests >= minRequests {
			incidents = append(incidents, describe(r, now))
		}
	}
	slices.SortFunc(incidents, func(a, b *Incident) int { return cmp.Or(b.From.Compare(a.From), cmp.Compare(b.ID, a.ID)) })
	return incidents
}

// key numbers a culprit or a wait of one service, from 1.
type key int32

// member is a record while it is being placed.
type member struct {
	Record
	keys
	key key // what it is filed under: its wait, or some culprit
}

type keys struct {
	wait, culprit key // culprit is 0 if it names none
	name          key // itself, as a culprit
}

func (m *member) span() span     { return span{m.Start, m.End} }
func (m *member) isPlaced() bool { return m.key != m.wait }

// isCulprit reports whether m is one of the culprit's own requests, and no victim.
func (m *member) isCulprit() bool { return m.name == m.key && m.culprit != m.key }

// run is the members with one key that follow each other within Gap, by start.
type run struct {
	span
	key      key
	requests int
	members  []*member
}

// cluster files each record under its wait, and then moves it to a culprit by the
// first of four rules that applies. What then has one key and no gap belongs together.
func cluster(records []Record, now time.Time) []*run {
	members := membersOf(records, now)
	byKey := func(m *member) key { return m.key }

	// It names a culprit that enough others name too.
	for _, r := range runs(members, func(m *member) key { return m.culprit }) {
		if r.requests >= minRequests {
			r.fileUnder(r.key)
		}
	}
	// It waits as that culprit's victims do.
	for _, r := range runs(members, func(m *member) key { return m.wait }) {
		adoptVictims(r)
	}
	// Few of those who wait as it does name anyone, but most of these agree.
	for _, r := range runs(members, byKey) {
		if culprit := r.agreedCulprit(); !r.members[0].isPlaced() && r.requests >= minRequests && culprit != 0 {
			r.fileUnder(culprit)
		}
	}
	// It is a request of the culprit.
	adoptCulprits(members, runs(members, byKey))
	return runs(members, byKey)
}

func membersOf(records []Record, now time.Time) []*member {
	type text struct {
		service, text string
		isWait        bool
	}
	numbers := map[text]key{}
	number := func(t text) key {
		if t.text == "" && !t.isWait {
			return 0
		}
		if numbers[t] == 0 {
			numbers[t] = key(len(numbers) + 1)
		}
		return numbers[t]
	}
	byKind := map[*Kind]keys{}
	all, members := make([]member, len(records)), make([]*member, len(records))
	for i, r := range records {
		k, ok := byKind[r.Kind]
		if !ok {
			k = keys{number(text{r.Service, r.wait(), true}), number(text{r.Service, r.culprit(), false}), number(text{r.Service, r.Name, false})}
			byKind[r.Kind] = k
		}
		if r.Running {
			r.End = max(r.End, now.UnixNano())
		}
		all[i] = member{r, k, k.wait}
		members[i] = &all[i]
	}
	slices.SortFunc(members, func(a, b *member) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(a.Kind.wait(), b.Kind.wait()), cmp.Compare(a.Name, b.Name))
	})
	return members
}

// runs splits members by key and at gaps. It leaves out those with the key 0.
func runs(members []*member, keyOf func(*member) key) []*run {
	var all []*run
	latest := map[key]*run{}
	for _, m := range members {
		k := keyOf(m)
		if k == 0 {
			continue
		}
		r := latest[k]
		if r == nil || r.distance(m.span()) > Gap {
			r = &run{span: m.span(), key: k}
			latest[k], all = r, append(all, r)
		}
		r.add(m)
	}
	return all
}

func (r *run) add(m *member) {
	r.end, r.requests, r.members = max(r.end, m.End), r.requests+m.Requests, append(r.members, m)
}

func (r *run) fileUnder(k key) {
	for _, m := range r.members {
		m.key = k
	}
}

// adoptVictims gives each member of a run of one wait that has no culprit yet the
// nearest in time, and of several at once, the one with the most victims.
func adoptVictims(waiting *run) {
	rivals := runs(waiting.members, func(m *member) key {
		if m.isPlaced() {
			return m.key
		}
		return 0
	})
	if len(rivals) == 0 {
		return
	}
	slices.SortStableFunc(rivals, func(a, b *run) int { return cmp.Compare(b.requests, a.requests) })
	rivals = rivals[:min(len(rivals), maxRivals)]
	for _, m := range waiting.members {
		if !m.isPlaced() {
			m.key = slices.MinFunc(rivals, func(a, b *run) int { return cmp.Compare(a.distance(m.span()), b.distance(m.span())) }).key
		}
	}
}

// agreedCulprit returns the culprit of more than half of those that name one, or 0.
func (r *run) agreedCulprit() key {
	named, votes := 0, map[key]int{}
	for _, m := range r.members {
		if m.culprit != 0 {
			named += m.Requests
			votes[m.culprit] += m.Requests
		}
	}
	for culprit, n := range votes {
		if 2*n > named {
			return culprit
		}
	}
	return 0
}

// adoptCulprits files the culprits' own requests with their concurrent victims.
func adoptCulprits(members []*member, all []*run) {
	victims := map[key][]*run{}
	for _, r := range all {
		victims[r.key] = append(victims[r.key], r)
	}
	for _, m := range members {
		if m.isPlaced() {
			continue
		}
		of := victims[m.name]
		i := sort.Search(len(of), func(i int) bool { return of[i].end+int64(Gap) >= m.Start })
		if i < len(of) && of[i].distance(m.span()) <= Gap {
			m.key = m.name
		}
	}
}
