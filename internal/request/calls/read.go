package calls

import (
	"cmp"
	"slices"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

const (
	maxReported = 100     // rows, and as many again for sums of the rest by kind
	maxKept     = 2 << 10 // bytes of a statement that outlive its request
)

// Report returns the calls so far: like ones summed, the most time first, with
// times as offsets from start. If budget is not nil, it lexes no more bytes than
// that, and the statements that took the least time go under Other.
func (l *Log) Report(start clock.Time, budget *int) []evidence.Call {
	l.mu.Lock()
	rows, spans, open, end := slices.Clone(l.rows), slices.Clone(l.spans), slices.Clone(l.open), l.end
	l.mu.Unlock()
	if end == 0 {
		end = clock.Now()
	}
	for _, c := range open {
		if !c.counts() {
			continue
		}
		took := max(0, end-c.start)
		spans = append(spans, span{c.start, c.start + took, c.goroutine, len(rows)})
		rows = append(rows, row{key: key{Spec: c.Spec}, count: 1, total: took, longest: took})
	}
	rows = sum(rows, spans, func(_ int, r *row) Spec { return r.name(budget) })
	rows = sum(rows, spans, func(rank int, r *row) Spec {
		switch {
		case rank < maxReported:
			return r.Spec
		case slices.ContainsFunc(rows[:maxReported], func(top row) bool { return top.Kind == r.Kind }):
			return Spec{Kind: r.Kind, What: Other}
		}
		return Spec{What: Other}
	})

	var calls []evidence.Call
	for _, r := range rows {
		calls = append(calls, evidence.Call{Declared: r.Declared, Call: report.Call{
			Kind: r.Kind, Target: r.Target, What: r.What,
			Count: r.count, Errors: r.errors, Total: r.total, Longest: r.longest, Profile: r.profile,
		}})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		calls[s.row].Spans = append(calls[s.row].Spans, report.CallSpan{Start: s.start - start, End: s.end - start, Goroutine: s.goroutine})
	}
	slices.SortStableFunc(calls, func(a, b evidence.Call) int { return cmp.Compare(b.Total, a.Total) })
	return slices.DeleteFunc(calls, func(c evidence.Call) bool { return c.Count <= 0 })
}

// sum adds up the rows that get the same name, asking for those with the most
// time first, and points the spans at the sums.
func sum(rows []row, spans []span, name func(rank int, r *row) Spec) []row {
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rows[b].total, rows[a].total) })
	var sums []row
	index, moved := map[Spec]int{}, make([]int, len(rows))
	for rank, from := range order {
		r := &rows[from]
		spec := name(rank, r)
		to, ok := index[spec]
		if !ok {
			to, index[spec] = len(sums), len(sums)
			sums = append(sums, row{key: key{spec, true}})
		}
		s := &sums[to]
		s.count, s.errors, s.total, s.longest = s.count+r.count, s.errors+r.errors, s.total+r.total, max(s.longest, r.longest)
		if r.profile != "" && r.profiled >= s.profiled {
			s.profile, s.profiled = r.profile, r.profiled
		}
		moved[from] = to
	}
	for i := range spans {
		spans[i].row = moved[spans[i].row]
	}
	return sums
}

// Brief is one call, small enough to keep after its request.
type Brief struct{ key key }

// Report returns the call's texts as they may be stored. It is safe on nil.
func (b *Brief) Report() *report.Call {
	if b == nil {
		return nil
	}
	name := b.key.name(nil)
	return &report.Call{Kind: name.Kind, Target: name.Target, What: name.What}
}

// During returns the call that was open for at least half of a time, or nil. Of
// several it is the last to begin, since rows stay open around other calls.
func (l *Log) During(when evidence.Range) *Brief {
	var found key
	latest := clock.Time(-1)
	consider := func(k key, from, to clock.Time) {
		if from > latest && 2*when.Intersect(evidence.Range{From: from, To: to}).Duration() >= max(1, when.Duration()) {
			found, latest = k, from
		}
	}
	l.mu.Lock()
	for _, s := range l.spans {
		if s.end > when.From {
			consider(l.rows[s.row].key, s.start, s.end)
		}
	}
	for i := range l.open {
		if c := &l.open[i]; c.counts() {
			consider(key{Spec: c.Spec}, c.start, clock.Never)
		}
	}
	l.mu.Unlock()
	if latest < 0 {
		return nil
	}
	found.What = head(found.What, maxKept)
	return &Brief{found}
}
