package flow

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// Inst is an instruction and the nodes that it defines. They keep their identity
// from one pass over the function to the next.
type Inst struct {
	x86.Inst
	Callee Callee // of a direct call or a tail call

	address, operand, value Node
	results                 *[x86.NumRegs]Node
}

// IsCall reports whether the instruction is a call or a tail call.
func (in *Inst) IsCall() bool { return in.Op == x86asm.CALL || in.Callee.Entry != 0 }

// Result returns what the instruction leaves in r, where it is a call.
func (in *Inst) Result(r x86.Reg) Value {
	if in.results == nil {
		in.results = new([x86.NumRegs]Node)
		for i := range in.results {
			in.results[i].Reg = x86.Reg(i)
			if in.IsCall() {
				in.results[i].Op = Result
			}
		}
	}
	return Value{Node: &in.results[r]}
}

// Failed returns a node that is 0 if the instruction, a CMPXCHG, swapped.
func (in *Inst) Failed() *Node { return &in.value }

// Address returns the address of the instruction's memory operand.
func (s *State) Address(in *Inst, m x86asm.Mem) Value {
	addr := Value{Off: int64(int32(m.Disp))}
	if m.Segment != 0 {
		return Value{Node: &in.address}
	}
	if m.Base == x86asm.RIP {
		return addr.Plus(int64(in.Next()))
	}
	if base, ok := x86.RegOf(m.Base); ok {
		addr = s.Regs[base].Plus(addr.Off)
	}
	if index, ok := x86.RegOf(m.Index); ok {
		addr = sum(&in.address, addr, s.Regs[index], int64(m.Scale))
	}
	return addr
}

// Operand returns the value of one of the instruction's operands, of which only
// the operand's own width counts.
func (s *State) Operand(in *Inst, arg x86asm.Arg) Value {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return Value{Off: int64(arg)}
	case x86asm.Reg:
		if r, ok := x86.RegOf(arg); ok && (arg < x86asm.AH || arg > x86asm.BH) {
			return s.Regs[r]
		}
	case x86asm.Mem:
		addr := s.Address(in, arg)
		if c, ok := s.cellAt(addr); ok && c.size >= int64(in.MemBytes) && c.size <= word {
			return c.value
		}
		if in.MemBytes == word {
			in.operand = Node{Op: Load, X: addr}
			return Value{Node: &in.operand}
		}
	}
	in.operand = Node{}
	return Value{Node: &in.operand}
}

func sizeOf(in *Inst, arg x86asm.Arg) int64 {
	switch r, isReg := arg.(x86asm.Reg); {
	case !isReg:
		return int64(in.MemBytes)
	case r <= x86asm.R15B:
		return 1
	case r <= x86asm.R15W:
		return 2
	case r <= x86asm.R15L:
		return 4
	}
	return word
}

// step applies one instruction to s.
func (g *Graph) step(s *State, in *Inst) {
	to, from := in.Args[0], in.Args[1]
	flags := comparison{}
	switch {
	case in.IsCall():
		g.call(s, in)
	case in.Op == x86asm.PUSH:
		s.Regs[x86.SP].Off -= word
	case in.Op == x86asm.POP:
		s.Regs[x86.SP].Off += word
		clobber(s, in)
	case in.Op == x86asm.LEAVE:
		s.Regs[x86.SP], s.Regs[x86.BP] = s.Regs[x86.BP].Plus(word), in.Result(x86.BP)
	case in.Op == x86asm.CMP, in.Op == x86asm.TEST && to == from:
		left, right := s.Operand(in, to).Widened(), Value{}
		if in.Op == x86asm.CMP {
			right = s.Operand(in, from)
		}
		if right.IsConstant() && !left.IsConstant() && left.Off == 0 {
			flags = comparison{left.Node, right.Off}
		}
	case in.Op == x86asm.CMPXCHG:
		clobber(s, in)
		flags = comparison{node: in.Failed()}
	default:
		if v, ok := s.compute(in); ok {
			g.assign(s, in, v)
		} else {
			clobber(s, in)
		}
		if keepsFlags(in) {
			flags = s.flags
		}
	}
	s.flags = flags
}

func keepsFlags(in *Inst) bool {
	switch in.Op {
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVUPS, x86asm.LEA, x86asm.NOP, x86asm.SETE:
		return true
	}
	return in.Target() != 0
}

// compute returns what an instruction that we understand puts in its first operand.
func (s *State) compute(in *Inst) (Value, bool) {
	to, from := in.Args[0], in.Args[1]
	switch in.Op {
	case x86asm.MOV, x86asm.MOVZX:
		v, size := s.Operand(in, from), sizeOf(in, to)
		if m, ok := from.(x86asm.Mem); ok && v.Node == &in.operand {
			s.store(s.Address(in, m), int64(in.MemBytes), v) // so that the next load gives the same
		}
		if in.Op == x86asm.MOVZX {
			size = sizeOf(in, from)
		}
		return narrow(&in.value, v, size), true
	case x86asm.XOR:
		return Value{}, to == from
	case x86asm.SETE:
		in.value = Node{Op: Equal, X: Value{Node: s.flags.node}, N: s.flags.with}
		return Value{Node: &in.value}, s.flags.node != nil
	}
	if r, ok := to.(x86asm.Reg); !ok || r < x86asm.RAX || r > x86asm.R15 {
		return Value{}, false
	}
	constant, isConstant := from.(x86asm.Imm)
	switch in.Op {
	case x86asm.LEA:
		return s.Address(in, from.(x86asm.Mem)), true
	case x86asm.ADD:
		return sum(&in.value, s.Operand(in, to), s.Operand(in, from), 1), true
	case x86asm.SUB:
		return sum(&in.value, s.Operand(in, to), s.Operand(in, from), -1), true
	case x86asm.SHL:
		return sum(&in.value, Value{}, s.Operand(in, to), 1<<(constant&63)), isConstant
	case x86asm.IMUL:
		if factor, ok := in.Args[2].(x86asm.Imm); ok {
			return sum(&in.value, Value{}, s.Operand(in, from), int64(factor)), true
		}
	}
	return Value{}, false
}

func (g *Graph) assign(s *State, in *Inst, v Value) {
	if r, ok := x86.RegOf(in.Args[0]); ok {
		s.Regs[r] = v
	} else if m, ok := in.Args[0].(x86asm.Mem); ok {
		g.expose(v)
		s.store(s.Address(in, m), int64(in.MemBytes), v)
	}
}

// clobber forgets whatever the instruction writes.
func clobber(s *State, in *Inst) {
	if in.Op == x86asm.XCHG && in.Args[0] == in.Args[1] {
		return // marks an inlined call
	}
	for _, arg := range in.Destinations() {
		if m, ok := arg.(x86asm.Mem); ok {
			size := int64(max(in.MemBytes, 1))
			if count := s.Regs[x86.CX]; (in.Op == x86asm.STOSQ || in.Op == x86asm.MOVSQ) && count.IsConstant() {
				size, m.Segment = word*max(count.Off, 1), 0
			}
			in.operand = Node{}
			s.store(s.Address(in, m), size, Value{Node: &in.operand})
		}
	}
	writes := in.Writes()
	if r, ok := x86.RegOf(in.Args[0]); ok && writes == 1<<r {
		in.value = Node{}
		s.Regs[r] = Value{Node: &in.value}
		return
	}
	for r := range x86.Reg(x86.NumRegs) {
		if writes.Has(r) {
			s.Regs[r] = in.Result(r)
		}
	}
}

// expose notes that other code may write to where v points.
func (g *Graph) expose(v Value) {
	if v.Is(Stack) && !g.exposed[v.Off] {
		g.exposed[v.Off], g.changed = true, true
	}
}

func (g *Graph) call(s *State, in *Inst) {
	if !in.Callee.Inert {
		g.forgetSlots(s)
	}
	for r := range x86.Reg(x86.NumRegs) {
		if r == x86.R11 || r != x86.SP && r != x86.BP && !in.Callee.keepsRegisters {
			s.Regs[r] = in.Result(r)
		}
	}
}

// forgetSlots forgets the slots that a callee may write. The code does not tell
// how large an exposed variable is, so that is its first word, and any small
// constant: the compiler spills none, so it initializes a variable.
func (g *Graph) forgetSlots(s *State) {
	for _, r := range x86.Arguments {
		g.expose(s.Regs[r])
	}
	endOfArguments := s.Regs[x86.SP]
	for c, ok := s.cellAt(endOfArguments); ok; c, ok = s.cellAt(endOfArguments) {
		endOfArguments.Off += c.size
	}
	s.cells = slices.DeleteFunc(s.cells, func(c cell) bool {
		return c.addr.Is(Stack) && (c.addr.Off < endOfArguments.Off ||
			c.value.IsConstant() && c.value.Off < minAddress ||
			g.exposed[c.addr.Off] && !isCode(c.value))
	})
}
