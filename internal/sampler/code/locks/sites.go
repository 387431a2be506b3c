package locks

import (
	"cmp"
	"slices"

	"github.com/tailprof/tailprof/internal/sampler/code/flow"
)

// site is what a frame that stands at some address has done to locks.
type site struct {
	holds    []use
	releases []use // of locks that its callers took
	awaits   []use // what the call in progress asks for
}

// use is a ref whose values are recipes.
type use struct {
	ref
	at     uintptr
	paired bool
}

// siteFrom is the site of the addresses from pc up to the next one's.
type siteFrom struct {
	pc uintptr
	*site
}

func siteAt(sites []siteFrom, pc uintptr) *site {
	i, exact := slices.BinarySearchFunc(sites, pc, func(s siteFrom, pc uintptr) int { return cmp.Compare(s.pc, pc) })
	if !exact {
		i--
	}
	if i < 0 {
		return nil
	}
	return sites[i].site
}

func (c *cache) sitesOf(f *function) []siteFrom {
	if f.analyzed || c.overworked() {
		return f.sites
	}
	f.analyzed = true // also if the analysis panics
	if f.role == ordinary || f.role == waitsOnCond {
		takes, releases := c.lockingOf(f)
		sc := scope{depth: maxDepth, running: true, thorough: takes && !releases, interfaces: true}
		if f.standard && f.role == ordinary {
			// It is on nearly every stack, calls much, and locks in plain sight.
			sc = scope{depth: 1, running: true}
		}
		a, done := c.analyze(f, sc)
		if f.analyzed = done; a != nil {
			f.sites = a.sites()
		}
	}
	return f.sites
}

// sites covers every address, since a goroutine can be preempted anywhere. A
// return address stands for the call in progress.
func (a *analysis) sites() []siteFrom {
	at := map[uintptr]*site{}
	calls := map[uintptr]*site{}
	for _, b := range a.graph.Blocks {
		state := a.in[b.Index].clone()
		a.graph.Walk(b, func(in *flow.Inst, s *flow.State) {
			at[in.PC] = a.siteOf(state, nil, s)
			if _, ok := at[in.Next()]; !ok {
				at[in.Next()] = nil // unless it is reached
			}
			st := cmp.Or(a.steps[in], noStep)
			ended := a.apply(&state, st.early, nil)
			if in.IsCall() {
				calls[in.Next()] = a.siteOf(state, st, s)
			}
			a.apply(&state, st.late, ended)
		})
	}
	for pc, s := range calls {
		if _, ok := at[pc+1]; !ok {
			at[pc+1] = at[pc]
		}
		at[pc] = s
	}
	sites := make([]siteFrom, 0, len(at))
	for pc, s := range at {
		sites = append(sites, siteFrom{pc, s})
	}
	slices.SortFunc(sites, func(a, b siteFrom) int { return cmp.Compare(a.pc, b.pc) })
	return slices.Clone(slices.CompactFunc(sites, func(a, b siteFrom) bool { return a.equal(b.site) }))
}

var noStep = new(step)

func (a *analysis) siteOf(state holds, call *step, s *flow.State) *site {
	useOf := func(r ref, at uintptr) use {
		p := pairing{at, r.addr}
		r.addr, r.method = s.Recipe(r.addr), s.Recipe(r.method)
		return use{r, at, a.paired[p] && !a.repeated[p]}
	}
	var found site
	for _, h := range state.holds {
		if !h.certain {
			continue
		}
		if u := useOf(h.ref, h.at); u.paired || !h.needsPair && h.kind != Channel {
			found.holds = append(found.holds, u)
		}
	}
	for _, r := range state.released {
		found.releases = append(found.releases, useOf(r, 0))
	}
	if call != nil {
		for _, r := range call.awaits {
			found.awaits = append(found.awaits, useOf(r, call.late[0].at))
		}
	}
	if len(found.holds)+len(found.releases)+len(found.awaits) == 0 {
		return nil
	}
	return new(found)
}

func (s *site) equal(t *site) bool {
	if s == nil || t == nil {
		return s == t
	}
	same := func(a, b use) bool { return a.at == b.at && a.alike(b.ref) && flow.Alike(a.method, b.method) }
	return slices.EqualFunc(s.holds, t.holds, same) && slices.EqualFunc(s.releases, t.releases, same) && slices.EqualFunc(s.awaits, t.awaits, same)
}
