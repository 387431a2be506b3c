package code

import (
	"encoding/binary"
	"iter"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

const findsCalls = true

// branchTargets yields where text calls and jumps to. It does not decode, so
// most of what it yields is noise that hits no function's entry.
func branchTargets(text []byte, base uintptr) iter.Seq[uintptr] {
	const call, jump, size = 0xe8, 0xe9, 5
	return func(yield func(uintptr) bool) {
		for i := 0; i+size <= len(text); i++ {
			if (text[i] == call || text[i] == jump) && !yield(base+uintptr(i+size)+uintptr(int32(binary.LittleEndian.Uint32(text[i+1:])))) {
				return
			}
		}
	}
}

// losesFramePointer reports whether f writes BP before it has copied it anywhere.
// The assembler saves BP in every function that has a frame.
func losesFramePointer(f Func, jumps int) bool {
	for in := range x86.Instructions(f.Text(), f.Entry) {
		switch {
		case in.Op == x86asm.PUSH && in.Args[0] == x86asm.RBP,
			(in.Op == x86asm.MOV || in.Op == x86asm.MOVQ) && in.Args[1] == x86asm.RBP:
			return false
		case in.Writes().Has(x86.BP):
			return true
		case in.Op == x86asm.JMP && jumps > 0 && (in.Target() < f.Entry || in.Target() >= f.End):
			if next, ok := FuncAt(in.Target()); ok && losesFramePointer(next, jumps-1) {
				return true
			}
		}
	}
	return false
}

// constantArguments yields the arguments of each call from f to callee, as far
// as the straight run of code before the call sets them.
func constantArguments(f Func, callee uintptr) iter.Seq[arguments] {
	return func(yield func(arguments) bool) {
		code := slices.Collect(x86.Instructions(f.Text(), f.Entry))
		if len(code) == 0 || code[len(code)-1].Next() < f.End {
			yield(unknownArguments)
			return
		}
		joins := map[uintptr]bool{}
		for _, in := range code {
			joins[in.Target()] = true
		}
		args := unknownArguments
		for _, in := range code {
			if joins[in.PC] {
				args = unknownArguments
			}
			if in.Target() == callee && !yield(args) {
				return
			}
			for i := range args {
				if in.Writes().Has(x86.Arguments[i]) {
					args[i] = constantSet(in)
				}
			}
		}
	}
}

// constantSet returns the constant that in puts in a register, or -1.
func constantSet(in x86.Inst) int64 {
	if value, ok := in.Args[1].(x86asm.Imm); ok && in.Op == x86asm.MOV && in.DataSize >= 32 {
		return int64(value)
	}
	if in.Op == x86asm.XOR && in.Args[0] == in.Args[1] {
		return 0
	}
	return -1
}
