package unwind

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

const maxFunctionSize = 64 << 10

// computeBP fills in the frame pointer where the rules need it and nobody saved
// it. The kernel tells only a blocked thread's SP and PC, so without this a
// walk would end at once in a libc built with frame pointers.
func (w *Walker) computeBP(r *row, regs *Regs, stack Stack) bool {
	if _, known := regs.Get(BP); known || r.cfa.kind != inReg || r.cfa.reg != BP {
		return false
	}
	size, ok := w.sizes[r]
	if !ok {
		if w.sizes == nil || len(w.sizes) >= maxRows {
			w.sizes = map[*row]int64{}
		}
		size = w.frameSize(r, regs.values[PC])
		w.sizes[r] = size
	}
	if size < 0 {
		return false
	}
	bp := regs.values[SP] + uint64(size)
	ret, _ := stack.Word(bp + 8)
	if _, ok := w.callBefore(ret); !ok {
		return false
	}
	regs.Set(BP, bp)
	return true
}

// frameSize returns how far SP is below BP at pc: by what the prologue reserves,
// and by the arguments pushed for the call at hand. It returns -1 if the function
// may move SP by an amount known only when it runs.
func (w *Walker) frameSize(r *row, pc uint64) int64 {
	// A part that was split off a function has the frame but not the prologue.
	if r.framed <= r.start || r.framed > pc || pc > r.end || r.end-r.framed > maxFunctionSize {
		return -1
	}
	code := make([]byte, r.end-r.framed)
	if w.Memory.Read(code, r.framed) != len(code) || mayResizeFrame(code) {
		return -1
	}
	var reserved, pushed int64
	inPrologue := true
	for code = code[:pc-r.framed]; len(code) > 0; {
		inst, err := x86asm.Decode(code, 64)
		if err != nil {
			break
		}
		code = code[inst.Len:]
		amount, fixed := inst.Args[1].(x86asm.Imm)
		_, branches := inst.Args[0].(x86asm.Rel)
		branches = branches || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP || inst.Op == x86asm.RET
		movesSP := inst.Args[0] == x86asm.RSP && fixed
		switch {
		case inst.Op == x86asm.PUSH:
			pushed += 8
		case movesSP && inst.Op == x86asm.SUB:
			pushed += int64(amount)
		case movesSP && inst.Op == x86asm.ADD && amount < 0: // -128 has a shorter form than 128
			pushed -= int64(amount)
		}
		if inPrologue && (movesSP || branches) {
			inPrologue, reserved, pushed = false, pushed, 0
		} else if branches && len(code) > 0 {
			pushed = 0
		}
	}
	return reserved + pushed
}

// mayResizeFrame looks for the bytes of alloca and of stack realignment. A match
// within another instruction only costs a gap.
func mayResizeFrame(code []byte) bool {
	for i := 0; i+2 < len(code); i++ {
		rex, op, operands := code[i], code[i+1], code[i+2]
		toSP := rex&0xfb == 0x48 && operands&0xc7 == 0xc4
		if toSP && (op == 0x29 || op == 0x89 || (op == 0x81 || op == 0x83) && operands == 0xe4) {
			return true // sub or mov of a register, or and of a constant
		}
	}
	return false
}

// callBefore reports whether ret follows a call instruction, and returns the
// function that it calls, or 0 if it calls through a pointer.
func (w *Walker) callBefore(ret uint64) (target uint64, ok bool) {
	if w.Code.Foreign(ret) {
		return 0, true
	}
	var code [7]byte
	if _, ok := w.Code.Find(ret - 1); !ok || w.Memory.Read(code[:], ret-7) != len(code) {
		return 0, false
	}
	if code[2] == 0xe8 {
		target = ret + uint64(int32(binary.LittleEndian.Uint32(code[3:])))
		if _, ok := w.Code.Find(target); ok {
			return w.throughPLT(target), true
		}
	}
	for start := range len(code) - 1 {
		if code[start] != 0xff {
			continue
		}
		if inst, err := x86asm.Decode(code[start:], 64); err == nil && inst.Op == x86asm.CALL && inst.Len == len(code)-start {
			return 0, true
		}
	}
	return 0, false
}

// throughPLT returns where the stub at addr jumps, or addr if it is no stub.
func (w *Walker) throughPLT(addr uint64) uint64 {
	var code [11]byte
	w.Memory.Read(code[:], addr)
	rest := bytes.TrimPrefix(code[:], []byte{0xf3, 0x0f, 0x1e, 0xfa}) // endbr64
	rest = bytes.TrimPrefix(rest, []byte{0xf2})                       // bnd
	if rest[0] != 0xff || rest[1] != 0x25 {
		return addr
	}
	next := addr + uint64(len(code)-len(rest)) + 6
	var target [8]byte
	w.Memory.Read(target[:], next+uint64(int32(binary.LittleEndian.Uint32(rest[2:]))))
	return binary.LittleEndian.Uint64(target[:])
}
