package flow

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// Graph is a function's control flow, with the values at each point.
type Graph struct {
	Blocks []*Block // those that can be reached, each after its predecessors but for loops
	Exit   *Block   // has no code, and follows every return; nil if there is none

	exposed map[int64]bool // slots whose address was passed on
	changed bool
}

// Block is a straight run of instructions.
type Block struct {
	Index        int // in Graph.Blocks
	Code         []Inst
	Preds, Succs []*Block
	In, Out      State

	reached bool
	solved  bool
	exposed int // how many slots were when it was last solved

	keepPhis bool
	kept     map[Value]bool
	phis     map[Value]*Node // by a slot's address, or a register's number
}

// Callee is a function that is called directly.
type Callee struct {
	Entry uintptr
	Name  string
	// Inert is set for a write barrier or the race detector, which neither write
	// to the frame nor run a closure that they are given.
	Inert bool

	keepsRegisters, neverReturns bool
}

func calleeAt(entry uintptr) Callee {
	name := code.Func{Entry: entry}.Name()
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	barrier := hasPrefix("runtime.gcWriteBarrier")
	return Callee{
		Entry: entry, Name: name,
		Inert: barrier || hasPrefix("runtime.race") || hasPrefix("racefunc") || name == "runtime.selectsetpc", keepsRegisters: barrier,
		// After morestack, the function begins anew.
		neverReturns: slices.ContainsFunc([]string{"runtime.morestack", "runtime.gopanic", "runtime.panic", "runtime.goPanic", "runtime.throw"}, hasPrefix) ||
			name == "runtime.block" || name == "runtime.Goexit",
	}
}

// Analyze returns the graph of the function at entry, whose code is text, or nil
// if it cannot be followed.
func Analyze(entry uintptr, text []byte) *Graph {
	insts := make([]Inst, 0, len(text)/4)
	end := entry + uintptr(len(text))
	callees := map[uintptr]Callee{}
	for in := range x86.Instructions(text, entry) {
		var callee Callee
		if to := in.Target(); to != 0 && (in.Op == x86asm.CALL || to < entry || to >= end) {
			if callee = callees[to]; callee.Entry == 0 {
				callee = calleeAt(to)
				callees[to] = callee
			}
		}
		insts = append(insts, Inst{Inst: in, Callee: callee})
	}
	if len(insts) == 0 || insts[len(insts)-1].Next() < end {
		return nil
	}
	g := &Graph{exposed: map[int64]bool{}}
	if !g.connect(insts) || !g.solve() {
		return nil
	}
	return g
}

// connect cuts the code into blocks, and orders them.
func (g *Graph) connect(insts []Inst) bool {
	first, end := insts[0].PC, insts[len(insts)-1].Next()
	start, exit := new(Block), new(Block)
	blocks := map[uintptr]*Block{first: new(Block), exitPC: exit}
	start.Succs = []*Block{blocks[first]}
	jumps := map[uintptr][]uintptr{}
	for i := range insts {
		targets, ends := successors(insts[:i+1], first, end)
		if !ends {
			continue
		}
		jumps[insts[i].PC] = targets
		for _, pc := range append(targets, insts[i].Next()) {
			if blocks[pc] == nil {
				blocks[pc] = new(Block)
			}
		}
	}
	for from, i := 0, 0; i < len(insts); i++ {
		if next := blocks[insts[i].Next()]; next != nil || i == len(insts)-1 {
			b := blocks[insts[from].PC]
			b.Code, from = insts[from:i+1], i+1
			targets, ends := jumps[insts[i].PC]
			if !ends && next != nil {
				b.Succs = append(b.Succs, next)
			}
			for _, pc := range targets {
				b.Succs = append(b.Succs, blocks[pc])
			}
		}
	}
	g.visit(start)
	slices.Reverse(g.Blocks)
	for i, b := range g.Blocks {
		if b.Index = i; b == exit {
			g.Exit = exit
		} else if b != start && len(b.Code) == 0 {
			return false // a jump into an instruction, or to who knows where
		}
	}
	return true
}

// Addresses that stand for the function's exit, and for a target that is unknown.
const exitPC, unknownPC = 0, 1

// successors returns where control goes after the last of insts, if that ends a block.
func successors(insts []Inst, first, end uintptr) (_ []uintptr, ends bool) {
	switch in := &insts[len(insts)-1]; {
	case in.Callee.neverReturns, in.Op == x86asm.INT, in.Op == x86asm.UD2:
		return nil, true
	case in.Op == x86asm.CALL:
		return nil, false
	case in.Op == x86asm.RET, in.IsCall():
		return []uintptr{exitPC}, true
	case in.Op == x86asm.JMP && in.Target() != 0:
		return []uintptr{in.Target()}, true
	case in.Op == x86asm.JMP:
		return jumpTable(insts, first, end), true
	case in.Target() != 0:
		return []uintptr{in.Target(), in.Next()}, true
	}
	return nil, false
}

// jumpTable returns the cases of the switch that insts end with. It may run on
// into the function's next table, which only adds paths.
func jumpTable(insts []Inst, first, end uintptr) (targets []uintptr) {
	const maxCases, maxDistance = 1024, 4
	jump, _ := insts[len(insts)-1].Args[0].(x86asm.Mem)
	for i := len(insts) - 2; i >= max(0, len(insts)-maxDistance) && targets == nil; i-- {
		if m, ok := insts[i].Args[1].(x86asm.Mem); ok && insts[i].Op == x86asm.LEA && m.Base == x86asm.RIP && insts[i].Args[0] == jump.Base {
			for at := insts[i].Next() + uintptr(int32(m.Disp)); len(targets) < maxCases; at += word {
				pc := code.Word(at)
				if pc < first || pc >= end {
					break
				}
				targets = append(targets, pc)
			}
		}
	}
	if len(targets) == 0 || len(targets) == maxCases {
		return []uintptr{unknownPC}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

func (g *Graph) visit(b *Block) {
	b.reached = true
	for _, next := range b.Succs {
		if next.Preds = append(next.Preds, b); !next.reached {
			g.visit(next)
		}
	}
	g.Blocks = append(g.Blocks, b)
}

// MaxPasses is how often a function is gone over before it is given up.
const MaxPasses = 18

// solve finds the values. It assumes at first that a loop changes nothing, and
// goes over the function until the assumptions hold.
func (g *Graph) solve() bool {
	start := g.Blocks[0]
	for r := range start.Out.Regs {
		start.Out.Regs[r].Node = &Node{Op: Arg, Reg: x86.Reg(r)}
	}
	start.Out.Regs[x86.SP].Node, start.solved = stackBase, true
	for pass := range MaxPasses {
		g.changed = false
		for _, b := range g.Blocks[1:] {
			before := b.In
			if b.join(pass >= MaxPasses/3); b.solved && b.exposed == len(g.exposed) && before.equal(&b.In) {
				continue
			}
			b.exposed = len(g.exposed)
			out := g.Walk(b, nil)
			g.changed = g.changed || !b.solved || !out.equal(&b.Out)
			b.Out, b.solved = out, true
		}
		if !g.changed {
			return true
		}
	}
	return false
}

// Walk calls visit with each instruction of b and the state before it, and
// returns the state after the last.
func (g *Graph) Walk(b *Block, visit func(*Inst, *State)) State {
	s := b.In.clone()
	for i := range b.Code {
		if visit != nil {
			visit(&b.Code[i], &s)
		}
		g.step(&s, &b.Code[i])
	}
	return s
}

// join sets b.In. Nested loops can make a phi come and go for good, so a late
// pass keeps those that it needs.
func (b *Block) join(keepPhis bool) {
	b.keepPhis = keepPhis
	var outs []*State
	for _, p := range b.Preds {
		if p.solved {
			outs = append(outs, &p.Out)
		}
	}
	if len(outs) == 1 {
		b.In = *outs[0]
		return
	}
	b.In = State{cells: make([]cell, 0, len(outs[0].cells))}
	for r := range b.In.Regs {
		b.In.Regs[r], _ = b.merge(Value{Off: int64(r)}, outs, func(s *State) (Value, bool) { return s.Regs[r], true })
	}
	for _, c := range outs[0].cells {
		if v, ok := b.merge(c.addr, outs, func(s *State) (Value, bool) {
			other, ok := s.cellAt(c.addr)
			return other.value, ok && other.size == c.size
		}); ok {
			b.In.cells = append(b.In.cells, cell{c.addr, c.size, v})
		}
	}
}

// merge returns the value that a place has in all of outs, or else its phi. A
// loop that brings the phi itself back has not changed the place.
func (b *Block) merge(place Value, outs []*State, get func(*State) (Value, bool)) (merged Value, ok bool) {
	differs := false
	for i, out := range outs {
		v, ok := get(out)
		switch {
		case !ok:
			return Value{}, false
		case i == 0:
			merged = v
		case v != merged && (!v.Is(Phi) || v != Value{Node: b.phis[place]}):
			differs = true
		}
	}
	if !differs && !b.kept[place] {
		return merged, true
	}
	if b.phis == nil {
		b.phis, b.kept = map[Value]*Node{}, map[Value]bool{}
	}
	if b.keepPhis {
		b.kept[place] = true
	}
	if b.phis[place] == nil {
		b.phis[place] = &Node{Op: Phi}
	}
	return Value{Node: b.phis[place]}, true
}
