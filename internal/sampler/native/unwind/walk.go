// Package unwind walks a copy of an x86-64 stack by the rules in .eh_frame, and
// by frame pointers where there are none. It trusts neither the stack nor the
// rules: bad data ends a walk, and cannot fault.
package unwind

// MaxFrames is the most frames that a walk returns.
const MaxFrames = 128

// Memory is the address space that holds code and unwind rules.
type Memory interface {
	// Read fills as much of p as is readable at addr, and returns how much.
	Read(p []byte, addr uint64) int
}

// Stack is the copy of a stack.
type Stack interface {
	Word(addr uint64) (uint64, bool)
}

// Code tells where a program's code is.
type Code interface {
	// Find reports whether pc is in the code of a module, and returns that
	// module's table, which is nil if it has none.
	Find(pc uint64) (*Table, bool)
	// Foreign reports whether pc is in Go code, where a walk ends.
	Foreign(pc uint64) bool
}

// DWARF's numbers of the registers.
const (
	AX      = 0
	BP      = 6
	SP      = 7
	PC      = 16
	numRegs = 17
)

// Regs is the registers of one frame, of which some may be unknown.
type Regs struct {
	values [numRegs]uint64
	known  uint32
}

// Set makes a register known.
func (r *Regs) Set(reg int, value uint64) { r.values[reg], r.known = value, r.known|1<<reg }

// Get returns a register's value, if it is known.
func (r *Regs) Get(reg int) (uint64, bool) {
	if r.known&(1<<reg) == 0 {
		return 0, false
	}
	return r.values[reg], true
}

// Frame is one call on the stack.
type Frame struct {
	// PC is within the instruction that the frame is at.
	PC uint64
	// Entry is set if the caller was found by frame pointer and calls a fixed
	// address: it is that address. Should PC's function begin elsewhere, a
	// frame in between kept no frame pointer and is missing.
	Entry uint64
}

// Walker walks stacks, one at a time.
type Walker struct {
	Memory Memory
	Code   Code

	frames []Frame
	sizes  map[*row]int64 // see frameSize
}

// Walk returns the frames, innermost first, which are good until the next walk.
// It reports whether it reached Go code or the thread's first function.
func (w *Walker) Walk(regs Regs, stack Stack) (frames []Frame, complete bool) {
	w.frames = w.frames[:0]
	pc := regs.values[PC]
	proven := MaxFrames // the frames beyond rest on a computed frame pointer
	for len(w.frames) < MaxFrames {
		if w.Code.Foreign(pc) {
			return w.frames, true
		}
		table, ok := w.Code.Find(pc)
		if !ok {
			break
		}
		w.frames = append(w.frames, Frame{PC: pc})
		row, caller := table.row(pc), Regs{}
		switch {
		case row == nil:
			if caller, ok = byFramePointer(&regs, stack); ok {
				w.frames[len(w.frames)-1].Entry, ok = w.callBefore(caller.values[PC])
			}
		case row.regs[PC].kind == undefined:
			return w.frames, true
		default:
			if w.computeBP(row, &regs, stack) {
				proven = min(proven, len(w.frames))
			}
			caller, ok = row.apply(&regs, stack)
		}
		signal := row != nil && row.signal
		if !ok || caller.values[SP] <= regs.values[SP] && !signal {
			break
		}
		// A return address may belong to the next line, or the next function.
		if regs, pc = caller, caller.values[PC]; !signal {
			pc--
		}
	}
	return w.frames[:min(proven, len(w.frames))], false
}

// calleeSaved are the registers that survive a call: BX, BP and R12 to R15.
const calleeSaved = 1<<3 | 1<<BP | 0xf<<12

func (r *row) apply(regs *Regs, stack Stack) (caller Regs, ok bool) {
	if r.cfa.kind != inReg && r.cfa.kind != isExpr {
		return caller, false
	}
	cfa, ok := r.cfa.value(regs, stack)
	if !ok {
		return caller, false
	}
	caller = Regs{values: regs.values, known: regs.known & calleeSaved}
	caller.Set(SP, cfa)
	for reg := range r.regs {
		rule := &r.regs[reg]
		if rule.kind == sameValue {
			continue
		}
		caller.known &^= 1 << reg
		if value, ok := rule.value(regs, stack, cfa); ok {
			caller.Set(reg, value)
		}
	}
	const needed = 1<<PC | 1<<SP
	return caller, caller.known&needed == needed
}

// value applies a rule. The CFA is given for every rule but its own.
func (r *rule) value(regs *Regs, stack Stack, cfa ...uint64) (uint64, bool) {
	switch r.kind {
	case atOffset:
		return stack.Word(cfa[0] + uint64(r.offset))
	case isOffset:
		return cfa[0] + uint64(r.offset), true
	case inReg:
		value, ok := regs.Get(int(r.reg))
		return value + uint64(r.offset), ok
	case atExpr:
		if addr, ok := evaluate(*r.expr, regs, stack, cfa...); ok {
			return stack.Word(addr)
		}
	case isExpr:
		return evaluate(*r.expr, regs, stack, cfa...)
	}
	return 0, false
}

func byFramePointer(regs *Regs, stack Stack) (caller Regs, ok bool) {
	bp, ok := regs.Get(BP)
	if !ok || bp < regs.values[SP] || bp%8 != 0 {
		return caller, false
	}
	savedBP, _ := stack.Word(bp)
	pc, ok := stack.Word(bp + 8)
	caller.Set(BP, savedBP)
	caller.Set(SP, bp+16)
	caller.Set(PC, pc)
	return caller, ok
}
