package unwind

import (
	"encoding/binary"
	"sort"
)

const (
	maxFunctions  = 1 << 21 // in one module; the index takes 8 bytes for each
	maxRecordSize = 64 << 10
	maxRows       = 2048 // cached for one module
)

// Table is one module's .eh_frame. It copies the index, and reads a function's
// record from memory when first needed. It is not safe for concurrent use.
type Table struct {
	mem    Memory
	header uint64
	index  []byte // pairs of function and record, as int32 offsets from header
	rows   map[uint64]*row
}

// NewTable reads the .eh_frame_hdr section at addr.
func NewTable(mem Memory, addr uint64) (*Table, error) {
	var head [20]byte
	r := reader{data: head[:mem.Read(head[:], addr)], addr: addr}
	version, framesEncoding, countEncoding, indexEncoding := r.u8(), r.u8(), r.u8(), r.u8()
	r.pointer(framesEncoding)
	count := r.pointer(countEncoding)
	if r.err != nil || version != 1 || indexEncoding != encDataRel|encSdata4 || count > maxFunctions {
		return nil, errMalformed
	}
	t := &Table{mem: mem, header: addr, index: make([]byte, 8*count), rows: map[uint64]*row{}}
	if mem.Read(t.index, addr+uint64(r.pos)) != len(t.index) {
		return nil, errMalformed
	}
	return t, nil
}

// row returns the rules that hold at pc, or nil if there are none.
func (t *Table) row(pc uint64) *row {
	if t == nil {
		return nil
	}
	r, ok := t.rows[pc]
	if !ok {
		if len(t.rows) >= maxRows {
			clear(t.rows)
		}
		r = t.find(pc)
		t.rows[pc] = r
	}
	return r
}

func (t *Table) find(pc uint64) *row {
	word := func(i int) uint64 { return t.header + uint64(int32(binary.LittleEndian.Uint32(t.index[4*i:]))) }
	after := sort.Search(len(t.index)/8, func(i int) bool { return word(2*i) > pc })
	if after == 0 {
		return nil
	}
	fde := t.record(word(2*after - 1))
	c, ok := parseCIE(t.record(fde.addr - fde.unsigned(4)))
	if !ok {
		return nil
	}
	start, size := fde.pointer(c.encoding), fde.pointer(c.encoding&encFormat)
	if c.augmented {
		fde.bytes(fde.uleb())
	}
	if fde.err != nil || pc-start >= size {
		return nil
	}
	m := machine{cie: &c, target: pc, loc: start}
	m.row = row{start: start, end: start + size, signal: c.signal}
	if !m.run(c.program) {
		return nil
	}
	m.initial = m.row.regs
	if !m.run(fde.rest()) {
		return nil
	}
	found := m.row
	return &found
}

// record returns the body of the CIE or FDE at addr.
func (t *Table) record(addr uint64) reader {
	data := make([]byte, 128) // holds most records, which saves a second read
	r := reader{data: data[:t.mem.Read(data, addr)], addr: addr}
	size := r.unsigned(4)
	if size+4 > uint64(len(data)) && size <= maxRecordSize {
		data = make([]byte, size+4)
		r.data = data[:max(4, t.mem.Read(data, addr))]
	}
	return r.sub(size)
}

// cie is what the records of many functions share.
type cie struct {
	codeAlign uint64
	dataAlign int64
	encoding  byte
	augmented bool
	signal    bool
	program   reader
}

func parseCIE(r reader) (c cie, ok bool) {
	id, version := r.unsigned(4), r.u8()
	var augmentation []byte
	for b := r.u8(); b != 0; b = r.u8() {
		augmentation = append(augmentation, b)
	}
	c.codeAlign, c.dataAlign = r.uleb(), r.sleb()
	if id != 0 || version != 1 && version != 3 || r.uleb() != PC {
		return c, false
	}
	var data reader
	for i, letter := range augmentation {
		switch {
		case i == 0 && letter == 'z':
			c.augmented, data = true, r.sub(r.uleb())
		case letter == 'R':
			c.encoding = data.u8()
		case letter == 'L':
			data.u8()
		case letter == 'P':
			data.pointer(data.u8() & encFormat)
		case letter == 'S':
			c.signal = true
		default:
			return c, false
		}
	}
	c.program = r.rest()
	return c, r.err == nil && data.err == nil
}
