package locks

import (
	"slices"

	"github.com/tailprof/tailprof/internal/sampler/code/flow"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// analysis follows the locks through one function.
type analysis struct {
	*cache
	function *function
	scope    scope
	graph    *flow.Graph

	tested   map[*flow.Node]bool // by some branch
	steps    map[*flow.Inst]*step
	deferred []event // other than those that the compiler put at each return

	in, out  []*holds         // by block
	paired   map[pairing]bool // released somewhere in the function
	repeated map[pairing]bool // taken again by a loop, and not released between
}

// analyze returns nil for a function that uses no lock or cannot be followed.
// done is false if the work ran out before its callees were known.
func (c *cache) analyze(f *function, sc scope) (_ *analysis, done bool) {
	if uses := c.usesLocks(f, sc); c.overworked() || !uses {
		return nil, !c.overworked()
	}
	a := &analysis{
		cache: c, function: f, scope: sc, graph: c.graphOf(f),
		tested: map[*flow.Node]bool{}, steps: map[*flow.Inst]*step{}, paired: map[pairing]bool{}, repeated: map[pairing]bool{},
	}
	if a.graph == nil {
		return nil, true
	}
	for _, b := range a.graph.Blocks {
		a.tested[b.Tests()] = true
	}
	// Its own size must not keep a function from ever being done.
	size := f.size()
	c.work -= size
	a.findSteps()
	done = !c.overworked()
	c.work += size
	if !done || len(a.steps) == 0 || !a.solve() {
		return nil, done
	}
	return a, true
}

func (a *analysis) solve() bool {
	blocks := a.graph.Blocks
	a.in, a.out = make([]*holds, len(blocks)), make([]*holds, len(blocks))
	a.in[0], a.out[0] = new(holds), new(holds)
	for range flow.MaxPasses {
		changed := false
		for _, b := range blocks[1:] {
			a.in[b.Index] = a.join(b)
			s := a.in[b.Index].clone()
			for i := range b.Code {
				if st := a.steps[&b.Code[i]]; st != nil {
					a.apply(&s, st.late, a.apply(&s, st.early, nil))
				}
			}
			changed = changed || a.out[b.Index] == nil || !s.equal(*a.out[b.Index])
			a.out[b.Index] = &s
		}
		if !changed {
			return true
		}
	}
	return false
}

// along returns the state on the way from one block to the next, with what the
// branch between them shows of each condition.
func (a *analysis) along(from, to *flow.Block) holds {
	s := a.out[from.Index].clone()
	tested := from.Tests()
	if tested == nil {
		return s
	}
	s.holds = slices.DeleteFunc(s.holds, func(h hold) bool { return h.when.node == tested && !from.Allows(to, h.when.want) })
	for i := range s.holds {
		h := &s.holds[i]
		if h.when.node != tested {
			continue
		}
		for v := int64(minOutcome); v <= maxOutcome; v++ {
			if !from.Allows(to, v) {
				h.when.others &^= outcome(v)
			}
		}
		if h.when.others == 0 {
			h.certain, h.when = true, condition{}
		}
	}
	return s
}

// arrival is one way into a block, and the state of one lock on it.
type arrival struct {
	from *flow.Block
	rest holds // the locks that are not merged yet
	hold *hold // nil if the lock is not held
}

func (a *analysis) join(b *flow.Block) *holds {
	var ways []arrival
	for _, p := range b.Preds {
		if a.out[p.Index] != nil {
			ways = append(ways, arrival{from: p, rest: a.along(p, b)})
		}
	}
	if len(ways) == 1 {
		return &ways[0].rest
	}
	joined := new(holds)
	for i := range ways {
		for _, r := range ways[i].rest.released {
			if !slices.ContainsFunc(joined.released, r.alike) {
				joined.released = append(joined.released, r)
			}
		}
		for len(ways[i].rest.holds) > 0 {
			h := ways[i].rest.holds[0]
			for j := range ways {
				ways[j].pick(h.ref)
			}
			h = a.merge(b, h, ways)
			// Else a loop that locks would add one more on each pass.
			if h.certain || !slices.ContainsFunc(joined.holds, func(other hold) bool { return !other.certain && other.alike(h.ref) }) {
				joined.holds = append(joined.holds, h)
			}
		}
	}
	return joined
}

func (w *arrival) pick(r ref) {
	w.hold = nil
	if i := slices.IndexFunc(w.rest.holds, func(h hold) bool { return h.alike(r) }); i >= 0 {
		w.hold = new(w.rest.holds[i])
		w.rest.holds = slices.Delete(w.rest.holds, i, i+1)
	}
}

// merge returns the state of one lock where ways meet. If it is held on only
// some, a register may tell which: a helper's result, say.
func (a *analysis) merge(b *flow.Block, h hold, ways []arrival) hold {
	if !slices.ContainsFunc(ways, func(w arrival) bool { return w.hold == nil || w.hold.certain != h.certain || w.hold.when != h.when }) {
		return h
	}
	h.certain, h.when = false, condition{}
	for _, r := range x86.Arguments {
		if c, ok := telltale(b, r, ways); ok && (h.when.node == nil || a.tested[c.node] && !a.tested[h.when.node]) {
			h.when = c
		}
	}
	return h
}

// telltale returns the condition under which the lock is held, if r has one
// constant on just the ways that hold it.
func telltale(b *flow.Block, r x86.Reg, ways []arrival) (c condition, ok bool) {
	var wanted outcomes
	mayBeError := false
	for _, w := range ways {
		switch v := w.from.Out.Regs[r].Widened(); {
		case w.hold == nil && v.IsConstant():
			c.others |= outcome(v.Off)
		case w.hold == nil && (v.Is(flow.Result) || v.Is(flow.Load) || v.Is(flow.Phi) && len(b.Code) == 0):
			c.others, mayBeError = c.others|outcome(maxOutcome), true
		case w.hold != nil && w.hold.certain && v.IsConstant():
			c.want, wanted = v.Off, wanted|outcome(v.Off)
		case w.hold != nil && v == flow.Value{Node: w.hold.when.node} && !v.IsConstant():
			c.want, wanted, c.others = w.hold.when.want, wanted|outcome(w.hold.when.want), c.others|w.hold.when.others
		default:
			return c, false
		}
	}
	c.node = b.In.Regs[r].Node
	return c, c.node != nil && wanted == outcome(c.want) && wanted&c.others == 0 && c.want < maxOutcome && (!mayBeError || c.want == 0)
}
