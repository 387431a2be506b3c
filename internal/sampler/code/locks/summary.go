package locks

import (
	"slices"

	"github.com/tailprof/tailprof/internal/sampler/code/flow"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// scope is how far an analysis looks.
type scope struct {
	depth      int8 // of callees that count; below 0, not even the function itself
	nesting    int8 // of closures, which count beyond the depth: a defer makes one
	running    bool // the function is on a stack, and not merely called
	thorough   bool // a caller takes a lock and leaves its release to others
	interfaces bool // calls through an interface may be sync.Locker's
}

func (sc scope) ofCallee() scope { return scope{depth: sc.depth - 1, thorough: sc.thorough} }

func (sc scope) ofClosure(maker *outline) scope {
	const maxNesting = 3
	if sc.nesting == maxNesting {
		return scope{depth: -1}
	}
	return scope{depth: sc.depth, nesting: sc.nesting + 1, thorough: sc.thorough, interfaces: sc.running && maker.methods[0]}
}

// summary is what a function has done to locks when it returns, in its own terms.
type summary struct {
	releases []ref
	holds    []hold
	results  [len(x86.Arguments)]flow.Value
}

var noEffect = new(summary)

func (s *summary) empty() bool { return len(s.releases)+len(s.holds) == 0 }

func (c *cache) summaryOf(f *function, sc scope) *summary {
	s := f.summaries[sc]
	if s != nil {
		return s
	}
	if sc.depth < 0 || c.overworked() {
		return noEffect
	}
	s = noEffect
	a, done := c.analyze(f, sc)
	if a != nil && a.graph.Exit != nil {
		s = a.summarize()
	}
	if done {
		if f.summaries == nil {
			f.summaries = map[scope]*summary{}
		}
		f.summaries[sc] = s
	}
	return s
}

func (a *analysis) summarize() *summary {
	exit := a.graph.Exit
	state := a.in[exit.Index].clone()
	s := &summary{releases: state.released}
	for i, r := range x86.Arguments {
		s.results[i] = exit.In.Regs[r]
	}
	o := a.outlineOf(a.function)
	// Whatever else it calls may release the lock beyond our sight.
	plain := len(o.closures) == 0 && !a.callsOthers()
	for _, h := range state.holds {
		if h.releasedBy == (flow.Value{}) {
			a.findReturnedRelease(&h)
		} else if !slices.Contains(s.results[:], h.releasedBy) {
			continue
		}
		possible := h.certain || h.when.node != nil
		h.needsPair = h.needsPair || !plain
		// Any use of a channel may be the release of the caller's hold.
		if h.kind == Channel && (h.addr.FromArguments() || h.releasedBy != flow.Value{}) || h.kind != Channel && possible && h.mode != viaInterface {
			s.holds = append(s.holds, h)
		}
	}
	if s.empty() {
		return noEffect
	}
	s.detach()
	return s
}

// detach lets the function's graph be freed.
func (s *summary) detach() {
	c := flow.Copier{}
	for i := range s.results {
		s.results[i] = c.Copy(s.results[i])
	}
	for i := range s.releases {
		r := &s.releases[i]
		r.addr, r.method = c.Copy(r.addr), c.Copy(r.method)
	}
	for i := range s.holds {
		h := &s.holds[i]
		h.addr, h.releasedBy, h.when.node = c.Copy(h.addr), c.Copy(h.releasedBy), c.Copy(flow.Value{Node: h.when.node}).Node
	}
}

func (a *analysis) callsOthers() bool {
	for _, b := range a.graph.Blocks {
		for i := range b.Code {
			if in := &b.Code[i]; in.IsCall() && !in.Callee.Inert && (in.Callee.Entry == 0 || roleOf(in.Callee.Name) == ordinary || primitives[in.Callee.Name].action == runDeferred) {
				return true
			}
		}
	}
	return false
}

// findReturnedRelease looks for a result that is a closure to release h. The
// caller may keep nothing else that leads to the lock, so h's address is then the
// closure's.
func (a *analysis) findReturnedRelease(h *hold) {
	exit := a.graph.Exit
	for _, r := range x86.Arguments {
		for _, b := range exit.Preds {
			v := b.Out.Regs[r]
			i := slices.IndexFunc(a.releasesOf(&b.Out, v), func(e event) bool { return h.endedBy(e.ref) })
			if i < 0 || v.Is(flow.Stack) {
				continue
			}
			var caller flow.State
			caller.Regs[x86.DX], h.releasedBy = exit.In.Regs[r], exit.In.Regs[r]
			h.addr = a.summaryOf(a.functionAt(b.Out.Closure(v)), a.closureScope()).releasesAt(&caller)[i].addr
			return
		}
	}
}

// stepAt returns the summary as the step of a call.
func (s *summary) stepAt(in *flow.Inst, caller *flow.State) (st step) {
	result := func(n *flow.Node) (flow.Value, bool) {
		for i, v := range s.results {
			if v.Node == n {
				return in.Result(x86.Arguments[i]).Plus(-v.Off), true
			}
		}
		return flow.Value{}, false
	}
	// While the callee runs, its own frame tells whether it has released a mutex yet.
	for _, e := range s.releasesAt(caller) {
		if e.kind == Channel || e.mode == viaInterface {
			st.early = append(st.early, e)
		} else {
			st.late = append(st.late, e)
		}
	}
	for _, h := range s.holds {
		h.addr, h.at = caller.FromCallee(h.addr, result), in.Next()
		if h.when.node != nil {
			tested, _ := result(h.when.node)
			h.when.node = tested.Node
		}
		if i := slices.Index(s.results[:], h.releasedBy); i >= 0 && h.releasedBy != (flow.Value{}) {
			h.releasedBy, h.needsPair = in.Result(x86.Arguments[i]), true
		}
		st.late = append(st.late, event{takes, h})
	}
	return st
}

func noResult(*flow.Node) (flow.Value, bool) { return flow.Value{}, false }

// releasesAt returns what a call from caller may release.
func (s *summary) releasesAt(caller *flow.State) (events []event) {
	add := func(v verb, r ref) {
		r.addr, r.method = caller.FromCallee(r.addr, noResult), caller.FromCallee(r.method, noResult)
		events = append(events, event{v, hold{ref: r}})
	}
	for _, r := range s.releases {
		add(releases, r)
	}
	for _, h := range s.holds {
		if h.kind == Channel {
			add(mayRelease, h.ref)
		}
	}
	return events
}
