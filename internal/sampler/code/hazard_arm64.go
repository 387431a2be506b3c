package code

import (
	"encoding/binary"
	"iter"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

const (
	findsCalls      = true
	instructionSize = 4
)

// branchTargets yields where text calls and jumps to.
func branchTargets(text []byte, base uintptr) iter.Seq[uintptr] {
	const mask, branch = 0x7c000000, 0x14000000 // B and BL, with 26 bits of distance
	return func(yield func(uintptr) bool) {
		for i := 0; i+instructionSize <= len(text); i += instructionSize {
			if in := binary.LittleEndian.Uint32(text[i:]); in&mask == branch && !yield(base+uintptr(i)+uintptr(int32(in<<6)>>4)) {
				return
			}
		}
	}
}

// losesFramePointer reports whether f writes R29 before it has copied it anywhere.
// The assembler saves R29 in every function that has a frame.
func losesFramePointer(f Func, _ int) bool {
	for text := f.Text(); len(text) >= instructionSize; text = text[instructionSize:] {
		in, err := arm64asm.Decode(text)
		if err != nil {
			continue
		}
		for i, arg := range in.Args {
			if arg != nil && (arg.String() == "X29" || arg.String() == "W29") {
				return i == 0 && !strings.HasPrefix(in.Op.String(), "ST") || i == 1 && in.Op == arm64asm.LDP
			}
		}
	}
	return false
}

func constantArguments(Func, uintptr) iter.Seq[arguments] {
	return func(yield func(arguments) bool) { yield(unknownArguments) }
}
