package unwind

import (
	"encoding/binary"
	"slices"
	"testing"
)

// image is a program's memory, from address 0. All of it is code with one table.
type image struct {
	data  []byte
	table *Table
}

func (m *image) Read(p []byte, addr uint64) int {
	return copy(p, m.data[min(addr, uint64(len(m.data))):])
}
func (m *image) Find(pc uint64) (*Table, bool) { return m.table, pc < goCode }
func (*image) Foreign(pc uint64) bool          { return pc >= goCode && pc < 2*goCode }

// words is a stack, from address 0.
type words []byte

func (s words) Word(addr uint64) (uint64, bool) {
	if addr > uint64(len(s)) || addr+8 > uint64(len(s)) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(s[addr:]), true
}

func stackOf(values ...uint64) words {
	s, _ := binary.Append(nil, binary.LittleEndian, values)
	return s
}

const function, goCode = 0x100, 0x1000

// withRules returns an .eh_frame_hdr and an .eh_frame for 64 bytes at function.
func withRules(program ...byte) []byte {
	u32 := binary.LittleEndian.AppendUint32
	const cieAt, fdeAt = 20, 42
	data := u32(u32(u32(u32([]byte{1, encPCRel | encSdata4, encUdata4, encDataRel | encSdata4}, cieAt-4), 1), function), fdeAt)
	// At a function's entry the CFA is SP+8, and the return address is below it.
	data = append(u32(u32(data, fdeAt-cieAt-4), 0), 1, 'z', 'R', 0, 1, 0x78, PC, 1, encUdata4, 0x0c, SP, 8, 0x80|PC, 1)
	data = u32(u32(u32(u32(data, uint32(13+len(program))), fdeAt+4-cieAt), function), 64)
	return append(append(data, 0), program...)
}

func walk(data []byte, stack words, pc, bp uint64) ([]Frame, bool) {
	m := &image{data: data}
	m.table, _ = NewTable(m, 0)
	var regs Regs
	regs.Set(PC, pc)
	regs.Set(SP, 0)
	if bp != 0 {
		regs.Set(BP, bp)
	}
	return (&Walker{Memory: m, Code: m}).Walk(regs, stack)
}

const ret = goCode + 1

// As ld writes it: from byte 11 of a 16-byte stub on, one more word is pushed.
var pltRules = []byte{0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22}

var cases = []struct {
	name       string
	program    []byte
	offset, bp uint64
	stack      words
	frames     int
	complete   bool
}{
	{"at the entry", []byte{0x44, 0x0e, 24}, 3, 0, stackOf(ret), 1, true},
	{"after the prologue", []byte{0x44, 0x0e, 24}, 4, 0, stackOf(0, 0, ret), 1, true},
	{"a call that ends its function", nil, 0, 0, stackOf(function+64, ret), 2, true},
	{"after an early return", []byte{0x0e, 16, 0x0a, 0x41, 0x0e, 8, 0x41, 0x0b}, 2, 0, stackOf(0, ret), 1, true},
	{"by the frame pointer", []byte{0x0c, BP, 16}, 0, 16, stackOf(0, 0, 0, ret), 1, true},
	{"the frame pointer is lost", []byte{0x0c, BP, 16}, 0, 0, stackOf(0, ret, ret, ret), 1, false},
	{"early in the PLT", pltRules, 10, 0, stackOf(ret), 1, true},
	{"late in the PLT", pltRules, 11, 0, stackOf(0, ret), 1, true},
	{"the thread's first function", []byte{0x07, PC}, 0, 0, nil, 1, true},
	{"the copy ends", []byte{0x0e, 64}, 0, 0, stackOf(ret), 1, false},
	{"rules that lead in a circle", []byte{0x0e, 0, 0x80 | PC, 0}, 0, 0, stackOf(function + 1), 1, false},
	{"an unknown instruction", []byte{0x3f}, 0, 0, stackOf(ret), 1, false},
	{"too deep", nil, 0, 0, stackOf(slices.Repeat([]uint64{function + 1}, 500)...), MaxFrames, false},
}

func TestWalk(t *testing.T) {
	for _, c := range cases {
		frames, complete := walk(withRules(c.program...), c.stack, function+c.offset, c.bp)
		if len(frames) != c.frames || complete != c.complete {
			t.Errorf("%s: frames %x, complete %v", c.name, frames, complete)
		}
	}
}

func FuzzWalk(f *testing.F) {
	for _, c := range cases {
		f.Add(withRules(c.program...), []byte(c.stack), function+c.offset, c.bp)
	}
	// push %rbp; mov %rsp,%rbp; push %rbx; sub $8,%rsp; call *%rax
	framed := withRules(0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, BP)
	framed = slices.Concat(framed, make([]byte, function-len(framed)), []byte("\x55\x48\x89\xe5\x53\x48\x83\xec\x08\xff\xd0"), make([]byte, 64))
	f.Add(framed, []byte(stackOf(0, 0, 0, function+11, 0, ret)), uint64(function+9), uint64(0))
	f.Fuzz(func(t *testing.T, data, stack []byte, pc, bp uint64) {
		if frames, _ := walk(data, stack, pc, bp); len(frames) > MaxFrames {
			t.Errorf("%d frames", len(frames))
		}
	})
}
