package locks

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/code/flow"
)

// An inlined Lock or Unlock is one atomic instruction, and a branch to a slow path.

func isAtomic(in *flow.Inst) bool { return in.Op == x86asm.CMPXCHG || in.Op == x86asm.XADD }

func atomicStep(b *flow.Block, in *flow.Inst, s *flow.State) (st step) {
	m, ok := in.Args[0].(x86asm.Mem)
	if !ok {
		return st
	}
	found, named := inlinedAt(in.PC)
	if !named {
		found = bySlowPath(b, in)
	}
	for _, p := range found {
		e := event{takes, hold{ref: newRef(p, s.Address(in, m).Plus(-p.offset), packageAt(in.PC)), at: in.Next(), certain: true}}
		switch p.action {
		case try:
			e.onlyIf(in.Failed(), 0, 1)
		case release:
			e.verb = releases
		}
		st.late = append(st.late, e)
	}
	return st
}

// inlinedAt tells what an atomic instruction does by the functions that it was
// inlined from. named is false if the innermost is none of sync's.
func inlinedAt(pc uintptr) (found []primitive, named bool) {
	names := slices.DeleteFunc(code.NamesAt(pc), func(name string) bool { return strings.HasPrefix(name, "sync/atomic.") })
	if len(names) == 0 {
		return nil, false
	}
	switch p := primitives[names[0]]; {
	case p.action == wait, p.action == wake:
		return nil, true
	case p.mode == read:
		p.offset = rwReaders
		return []primitive{p}, true
	case p.action == release && slices.Contains(names, weighted+"Release"):
		return []primitive{p, {action: release, kind: Semaphore, offset: semaphoreMutex}}, true
	case p.action != none && strings.HasPrefix(names[0], "internal/"):
		return []primitive{p}, true
	}
	return nil, false
}

// bySlowPath tells what the last atomic instruction of b does by where b branches
// to. The compiler may give that instruction the position of another.
func bySlowPath(b *flow.Block, in *flow.Inst) []primitive {
	for i := len(b.Code) - 1; &b.Code[i] != in; i-- {
		if isAtomic(&b.Code[i]) {
			return nil
		}
	}
	for _, next := range b.Succs {
		p := slowPathOf(next)
		if p.action == none || p.blocksOthers {
			continue
		}
		fast := primitive{action: take, mode: p.mode}
		if p.action == wake {
			fast.action = release
		}
		if p.mode == read {
			fast.offset = rwReaders
		}
		return []primitive{fast}
	}
	return nil
}

// slowPathOf returns the slow path that b begins with, called or inlined.
func slowPathOf(b *flow.Block) primitive {
	for i := range b.Code {
		in := &b.Code[i]
		if !in.IsCall() && !isAtomic(in) && i < len(b.Code)-1 {
			continue
		}
		for _, name := range append(code.NamesAt(in.PC), in.Callee.Name) {
			if p := primitives[name]; p.action == wait || p.action == wake {
				return p
			}
		}
		break
	}
	return primitive{}
}
