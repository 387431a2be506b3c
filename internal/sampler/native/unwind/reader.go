package unwind

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("malformed unwind data")

// reader decodes DWARF values. After an error every value is zero, so callers
// check once, at the end.
type reader struct {
	data []byte
	addr uint64 // of data[0], for pc-relative pointers
	pos  int
	err  error
}

func (r *reader) more() bool { return r.err == nil && r.pos < len(r.data) }

func (r *reader) bytes(n uint64) []byte {
	if r.err != nil || n > uint64(len(r.data)-r.pos) {
		r.err = errMalformed
		return nil
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos]
}

// sub returns a reader of the next n bytes, and skips them.
func (r *reader) sub(n uint64) reader {
	addr := r.addr + uint64(r.pos)
	data := r.bytes(n)
	return reader{data: data, addr: addr, err: r.err}
}

func (r *reader) rest() reader { return r.sub(uint64(len(r.data) - r.pos)) }

func (r *reader) unsigned(size uint64) uint64 {
	var word [8]byte
	copy(word[:], r.bytes(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (r *reader) signed(size uint64) int64 {
	shift := 64 - 8*size
	return int64(r.unsigned(size)<<shift) >> shift
}

func (r *reader) u8() byte { return byte(r.unsigned(1)) }

func (r *reader) leb() (value uint64, bits uint) {
	for {
		b := r.u8()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, min(bits, 64)
		}
	}
}

func (r *reader) uleb() uint64 {
	value, _ := r.leb()
	return value
}

func (r *reader) sleb() int64 {
	value, bits := r.leb()
	return int64(value<<(64-bits)) >> (64 - bits)
}

// Pointer encodings, DW_EH_PE_*.
const (
	encFormat  = 0x0f
	encBase    = 0x70
	encPCRel   = 0x10
	encUdata4  = 0x03
	encDataRel = 0x30
	encSdata4  = 0x0b
)

func (r *reader) pointer(encoding byte) uint64 {
	var base uint64
	switch encoding & encBase {
	case 0:
	case encPCRel:
		base = r.addr + uint64(r.pos)
	default:
		r.err = errMalformed
	}
	switch format := encoding & encFormat; format {
	case 0x00:
		return base + r.unsigned(8)
	case 0x01:
		return base + r.uleb()
	case 0x02, 0x03, 0x04:
		return base + r.unsigned(1<<(format-1))
	case 0x09:
		return base + uint64(r.sleb())
	case 0x0a, 0x0b, 0x0c:
		return base + uint64(r.signed(1<<(format-9)))
	}
	r.err = errMalformed
	return 0
}
