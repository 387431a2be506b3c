// Package x86 decodes amd64 machine code, and tells what an instruction writes.
package x86

import (
	"iter"

	"golang.org/x/arch/x86/x86asm"
)

// Reg is a general register of any width, by its number in the encoding.
type Reg uint8

// The registers that have a role in Go's calling convention.
const (
	AX Reg = iota
	CX
	DX
	BX
	SP
	BP
	SI
	DI
	R8
	R9
	R10
	R11
	NumRegs = 16
)

// Arguments are the registers of a Go function's arguments and results, in order.
var Arguments = [...]Reg{AX, BX, CX, DI, SI, R8, R9, R10, R11}

// Regs is a set of registers.
type Regs uint16

// Has reports whether r is in the set.
func (s Regs) Has(r Reg) bool { return s&(1<<r) != 0 }

// RegOf returns the general register that arg is, or is a part of.
func RegOf(arg x86asm.Arg) (Reg, bool) {
	r, _ := arg.(x86asm.Reg)
	switch {
	case r >= x86asm.AX && r <= x86asm.R15:
		return Reg(r-x86asm.AX) % NumRegs, true
	case r >= x86asm.AL && r <= x86asm.BL:
		return Reg(r - x86asm.AL), true
	case r >= x86asm.AH && r <= x86asm.R15B: // AH to BH, and then SPB on
		return Reg(r - x86asm.AH), true
	}
	return 0, false
}

// Inst is an instruction at an address. For those of the newer extensions, Op is
// 0 and Args has only the general registers and the memory that it may write.
type Inst struct {
	x86asm.Inst
	PC uintptr
}

// Instructions yields the instructions of text, which is at base, up to the
// first that cannot be decoded.
func Instructions(text []byte, base uintptr) iter.Seq[Inst] {
	return func(yield func(Inst) bool) {
		for at := 0; at < len(text); {
			in, ok := decode(text[at:])
			if !ok || !yield(Inst{in, base + uintptr(at)}) {
				return
			}
			at += in.Len
		}
	}
}

func decode(text []byte) (x86asm.Inst, bool) {
	if isVector(text[0]) {
		return decodeExtension(text)
	}
	if in, err := x86asm.Decode(text, 64); err == nil && in.Op != 0 {
		return in, true
	}
	return decodeExtension(text)
}

// Next returns the address of the instruction after this one.
func (in *Inst) Next() uintptr { return in.PC + uintptr(in.Len) }

// Target returns where a direct call or jump goes, or 0.
func (in *Inst) Target() uintptr {
	if rel, ok := in.Args[0].(x86asm.Rel); ok {
		return in.Next() + uintptr(rel)
	}
	return 0
}

// Destinations returns the operands that the instruction writes.
func (in *Inst) Destinations() []x86asm.Arg {
	switch in.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PUSH, x86asm.NOP, x86asm.JMP, x86asm.CALL, x86asm.MUL, x86asm.DIV, x86asm.IDIV,
		x86asm.PREFETCHNTA, x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2:
		return nil
	case 0, x86asm.XCHG, x86asm.XADD:
		return in.Args[:2]
	}
	return in.Args[:1]
}

// Writes returns the general registers that the instruction may change, but for
// the stack pointer of a push, a pop or a call.
func (in *Inst) Writes() (set Regs) {
	for _, arg := range in.Destinations() {
		if r, ok := RegOf(arg); ok {
			set |= 1 << r
		}
	}
	switch in.Op {
	case x86asm.CALL:
		return ^Regs(1<<SP | 1<<BP)
	case x86asm.IMUL:
		if in.Args[1] == nil {
			return 1<<AX | 1<<DX
		}
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.RDTSC:
		return 1<<AX | 1<<DX
	case x86asm.CWD, x86asm.CDQ, x86asm.CQO:
		return 1 << DX
	case x86asm.CMPXCHG, x86asm.CBW, x86asm.CWDE, x86asm.CDQE:
		return set | 1<<AX
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ:
		return 1<<CX | 1<<SI | 1<<DI
	}
	return set
}
