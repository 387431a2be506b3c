package x86

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// x86asm knows few of the instructions in the VEX and EVEX encodings, and not all
// in the opcode maps 0F38 and 0F3A. They are regular enough to be measured, and
// few of them write a general register.

const vex2, vex3, evex = 0xc5, 0xc4, 0x62

// The opcode maps.
const map0F, map0F38, map0F3A = 1, 2, 3

func isVector(first byte) bool { return first == vex2 || first == vex3 || first == evex }

// prefix is what comes before an instruction's opcode.
type prefix struct {
	size      int
	opcodeMap byte
	rxb       byte // the fourth bits of the register, the index and the base
	extra     byte // the register that VEX names
}

func decodePrefix(b []byte) (p prefix, ok bool) {
	switch b[0] {
	case vex2:
		return prefix{2, map0F, ^b[1] >> 5 & 4, ^b[1] >> 3 & 15}, true
	case vex3:
		return prefix{3, b[1] & 31, ^b[1] >> 5, ^b[2] >> 3 & 15}, true
	case evex:
		return prefix{4, b[1] & 7, ^b[1] >> 5, ^b[2] >> 3 & 15}, true
	}
	if b[0] == 0x66 || b[0] == 0xf2 || b[0] == 0xf3 {
		p.size++
	}
	if rex := b[p.size]; rex&0xf0 == 0x40 {
		p.rxb = rex & 7
		p.size++
	}
	escape := binary.BigEndian.Uint16(b[p.size:])
	p.size += 2
	p.opcodeMap = map0F38
	if escape == 0x0f3a {
		p.opcodeMap = map0F3A
	}
	return p, escape == 0x0f38 || escape == 0x0f3a
}

func decodeExtension(text []byte) (in x86asm.Inst, ok bool) {
	var b [16]byte
	copy(b[:], text)
	p, ok := decodePrefix(b[:])
	if !ok {
		return in, false
	}
	opcode := uint16(p.opcodeMap)<<8 | uint16(b[p.size])
	in.Len = p.size + 1
	if opcode == 0x177 { // VZEROUPPER
		return in, in.Len <= len(text)
	}
	reg, extra := x86asm.RAX+x86asm.Reg(b[in.Len]>>3&7|p.rxb&4<<1), x86asm.RAX+x86asm.Reg(p.extra)
	operand, size := decodeOperand(b[in.Len:], p.rxb)
	in.Len += size
	if p.opcodeMap == map0F3A || opcode >= 0x170 && opcode <= 0x173 || opcode == 0x1c2 || opcode >= 0x1c4 && opcode <= 0x1c6 {
		in.Len++ // an immediate byte
	}
	switch opcode {
	case 0x12c, 0x12d, 0x150, 0x193, 0x1c5, 0x1d7, 0x2f2, 0x2f5, 0x2f7, 0x3f0: // conversions, masks, BMI
		in.Args[0] = reg
	case 0x2f3: // BLSR and its kin
		in.Args[0] = extra
	case 0x2f6: // MULX, ADCX, ADOX
		if in.Args[0] = reg; isVector(b[0]) {
			in.Args[1] = extra
		}
	case 0x17e, 0x314, 0x315, 0x316, 0x317: // moves and extractions from a vector
		if loadsVector := opcode == 0x17e && b[min(p.size-1, 2)]&3 == 2; !loadsVector {
			in.Args[0] = operand
		}
	case 0x111, 0x129, 0x17f, 0x1d6, 0x1e7, 0x319, 0x339: // stores
		if mem, ok := operand.(x86asm.Mem); ok {
			in.Args[0], in.MemBytes = mem, 64
		}
	}
	return in, in.Len <= len(text)
}

// decodeOperand decodes a ModRM byte and what follows from it. It leaves out an index.
func decodeOperand(b []byte, rxb byte) (_ x86asm.Arg, size int) {
	mod, base := b[0]>>6, b[0]&7
	if size = 1; mod != 3 && base == 4 {
		base, size = b[1]&7, 2
	}
	mem := x86asm.Mem{Base: x86asm.RAX + x86asm.Reg(base|rxb&1<<3)}
	switch {
	case mod == 3:
		return mem.Base, size
	case mod == 1:
		mem.Disp = int64(int8(b[size]))
		size++
	case mod == 2:
		mem.Disp = int64(int32(binary.LittleEndian.Uint32(b[size:])))
		size += 4
	case base == 5:
		mem.Base = 0
		size += 4
	}
	return mem, size
}
