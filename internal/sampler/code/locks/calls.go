package locks

import (
	"github.com/tailprof/tailprof/internal/sampler/code/flow"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// callStep returns what a call of something other than a primitive does.
func (a *analysis) callStep(in *flow.Inst, s *flow.State) (st step) {
	entry, sc := in.Callee.Entry, a.scope.ofCallee()
	closure := s.Regs[x86.DX]
	if entry == 0 {
		target := s.Operand(in, in.Args[0])
		switch {
		case target.IsConstant():
			entry = uintptr(target.Off)
		case target.Is(flow.Load) && target.Node.X == closure:
			if entry = s.Closure(closure); entry == 0 {
				st.late = []event{{callsResult, hold{releasedBy: closure}}}
			}
		case target.Is(flow.Load) && a.scope.interfaces:
			st = methodStep(in, s, target)
		}
	}
	if entry == s.Closure(closure) {
		sc = a.closureScope()
	}
	if callee := a.functionAt(entry); a.function.follows(callee) {
		st = a.summaryOf(callee, sc).stepAt(in, s)
	}
	for _, r := range x86.Arguments {
		// A closure that was deferred is in a slot, and just left over in the register.
		if v := s.Regs[r]; v.Is(flow.Result) || !s.Saved(v) || !a.function.outline.defers {
			st.early = append(st.early, a.releasesOf(s, v)...)
		}
	}
	return st
}

// methodStep takes a call through an interface for sync.Locker's, if it fits.
func methodStep(in *flow.Inst, s *flow.State, method flow.Value) (st step) {
	h := hold{ref: ref{mode: viaInterface, addr: s.Regs[x86.AX], method: method}, at: in.Next(), certain: true, needsPair: true}
	switch method.Node.X.Off {
	case firstMethod:
		h.pkg = packageAt(in.PC)
		st.late = []event{{takes, h}}
	case firstMethod + word:
		h.pkg = packageAt(in.PC)
		st.early = []event{{releases, h}}
	}
	return st
}

func (a *analysis) closureScope() scope { return a.scope.ofClosure(a.outlineOf(a.function)) }

// releasesOf returns the releases by the func value v, for when it runs out of sight.
func (a *analysis) releasesOf(s *flow.State, v flow.Value) (events []event) {
	closure := a.functionAt(s.Closure(v))
	if !a.function.follows(closure) {
		return nil
	}
	entering := *s
	entering.Regs[x86.DX] = v
	return a.summaryOf(closure, a.closureScope()).releasesAt(&entering)
}

func (a *analysis) noteDeferred(s *flow.State, closure flow.Value) {
	a.deferred = append(a.deferred, event{callsResult, hold{releasedBy: closure}})
	a.deferred = append(a.deferred, a.releasesOf(s, closure)...)
}
