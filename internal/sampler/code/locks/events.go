package locks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/code/flow"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

const (
	word        = 8
	firstMethod = 24 // its offset in an interface's table; sync.Locker's Lock
	maxCases    = 16 // of a select
)

// ref names a lock in one function's terms.
type ref struct {
	kind     Kind
	mode     mode
	addr     flow.Value
	method   flow.Value // for viaInterface
	pkg, key string
}

func newRef(p primitive, addr flow.Value, pkg string) ref {
	r := ref{kind: p.kind, mode: p.mode, addr: addr, pkg: pkg}
	field := addr
	if p.kind != Mutex && addr.Is(flow.Load) {
		field = addr.Node.X // these are used by pointer
	}
	switch {
	case field.IsConstant():
		r.key = fmt.Sprintf("%#x", field.Off)
	case p.kind == Mutex || field != addr:
		r.key = fmt.Sprintf("%s+%d", pkg, field.Off)
	}
	return r
}

// event is one thing that an instruction does to a lock.
type event struct {
	verb verb
	hold
}

type verb uint8

const (
	takes verb = iota
	releases
	mayRelease  // releases it if this function holds it
	callsResult // calls the func value releasedBy
)

// step is what one instruction does. A call's early events count while it runs.
type step struct {
	early, late []event
	awaits      []ref
}

// packageAt returns the package of the code that makes the call at pc.
func packageAt(pc uintptr) string {
	for _, name := range code.NamesAt(pc) {
		if primitives[name].action == none && !strings.HasPrefix(name, "sync/atomic.") {
			return packageOf(name)
		}
	}
	return ""
}

// findSteps notes what each instruction does to locks.
func (a *analysis) findSteps() {
	var exits []*step
	for _, b := range a.graph.Blocks {
		a.graph.Walk(b, func(in *flow.Inst, s *flow.State) {
			var st step
			switch p := primitives[in.Callee.Name]; {
			case isAtomic(in):
				st = atomicStep(b, in, s)
			case p.action == runDeferred:
				exits = append(exits, new(step))
				a.steps[in] = exits[len(exits)-1]
			case p.action == deferClosure:
				a.noteDeferred(s, s.Regs[x86.AX])
			case p.action == deferRecord:
				for field := int64(word); field <= 3*word; field += word {
					if closure, ok := s.Word(s.Regs[x86.AX].Plus(field)); ok {
						a.noteDeferred(s, closure)
					}
				}
			case p.action == wake:
			case p.action != none:
				st = a.primitiveStep(p, in, s)
			case in.IsCall() && !in.Callee.Inert:
				st = a.callStep(in, s)
			}
			if len(st.early)+len(st.late) > 0 {
				a.steps[in] = new(st)
			}
		})
	}
	// Which calls were deferred depends on the path, so one that releases the
	// function's own lock may not run at all.
	for i, e := range a.deferred {
		if e.verb == releases && a.hasEvent(func(other event) bool { return other.verb == takes && other.mayAlias(e.ref) }) {
			a.deferred[i].verb = mayRelease
		}
	}
	for _, st := range exits {
		st.early = a.deferred
	}
}

func (a *analysis) hasEvent(match func(event) bool) bool {
	for _, st := range a.steps {
		if slices.ContainsFunc(st.late, match) {
			return true
		}
	}
	return false
}

func (a *analysis) primitiveStep(p primitive, in *flow.Inst, s *flow.State) (st step) {
	addr, result, pkg := s.Regs[x86.AX], in.Result(x86.AX).Node, packageAt(in.PC)
	if p.action == selectCases {
		return selectStep(in, s, pkg)
	}
	if p.action == try && p.mode == receive {
		addr = s.Regs[x86.BX]
	}
	e := event{takes, hold{ref: newRef(p, addr.Plus(-p.offset), pkg), at: in.Next(), certain: true}}
	switch p.action {
	case release:
		return step{early: []event{{releases, e.hold}}}
	case wait:
		st.early = []event{{releases, e.hold}} // the fast path did not get it after all
	case try:
		e.onlyIf(result, 1, 0)
	case takeOrFail:
		if a.tested[result] || a.returns(result) { // else the caller knows that it cannot fail
			e.onlyIf(result, 0, 1)
		}
	}
	st.late, st.awaits = []event{e}, []ref{e.ref}
	return st
}

func (a *analysis) returns(n *flow.Node) bool {
	return a.graph.Exit != nil && slices.ContainsFunc(a.graph.Exit.Preds, func(b *flow.Block) bool {
		return slices.Contains(b.Out.Regs[:], flow.Value{Node: n})
	})
}

// selectStep reads the arguments of selectgo, which returns the index of the
// chosen case, or -1 for the default. The sends come first.
func selectStep(in *flow.Inst, s *flow.State, pkg string) (st step) {
	cases, sends, receives, blocks := s.Regs[x86.AX], s.Regs[x86.DI], s.Regs[x86.SI], s.Regs[x86.R8]
	count := sends.Off + receives.Off
	if !sends.IsConstant() || !receives.IsConstant() || count > maxCases {
		return st
	}
	var outcomes []int64
	if blocks != (flow.Value{Off: 1}) {
		outcomes = append(outcomes, -1)
	}
	for i := range count {
		outcomes = append(outcomes, i)
	}
	for i := range count {
		channel, ok := s.Word(cases.Plus(i * caseBytes))
		if !ok {
			continue
		}
		p := primitive{kind: Channel, mode: receive}
		if i < sends.Off {
			p.mode = send
		}
		e := event{takes, hold{ref: newRef(p, channel, pkg), at: in.Next()}}
		e.onlyIf(in.Result(x86.AX).Node, i, outcomes...)
		st.late, st.awaits = append(st.late, e), append(st.awaits, e.ref)
	}
	return st
}
