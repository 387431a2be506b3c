package unwind

// rule says where a register of the caller, or the frame's address, is found.
type rule struct {
	kind   ruleKind
	reg    uint8
	offset int32
	expr   *reader
}

type ruleKind uint8

const (
	sameValue ruleKind = iota
	undefined
	atOffset // saved at CFA+offset
	isOffset // CFA+offset
	inReg    // reg+offset
	atExpr
	isExpr
)

// row holds the rules for one instruction. The CFA, or canonical frame address,
// is the caller's stack pointer.
type row struct {
	cfa        rule
	regs       [numRegs]rule
	start, end uint64 // of the function
	framed     uint64 // from where on the CFA was first found by BP; 0 if never
	signal     bool   // the function is a signal's trampoline
}

const maxRemembered = 8

// machine runs call frame instructions (DWARF 5, section 6.4.2) up to a target.
type machine struct {
	cie         *cie
	loc, target uint64
	row         row
	initial     [numRegs]rule
	remembered  []row
}

func (m *machine) run(r reader) bool {
	for r.more() && m.loc <= m.target {
		if !m.step(&r) {
			return false
		}
		if m.row.framed == 0 && m.row.cfa.kind == inReg && m.row.cfa.reg == BP {
			m.row.framed = m.loc
		}
	}
	return r.err == nil
}

func (m *machine) step(r *reader) bool {
	op := r.u8()
	switch low := uint64(op & 0x3f); op >> 6 {
	case 1: // advance_loc
		m.loc += low * m.cie.codeAlign
		return true
	case 2: // offset
		m.set(low, m.scaled(atOffset, int64(r.uleb())))
		return true
	case 3: // restore
		m.restore(low)
		return true
	}

	switch cfa := &m.row.cfa; op {
	case 0x00: // nop
	case 0x01: // set_loc
		m.loc = r.pointer(m.cie.encoding)
	case 0x02, 0x03, 0x04: // advance_loc1, 2, 4
		m.loc += r.unsigned(1<<(op-2)) * m.cie.codeAlign
	case 0x05: // offset_extended
		m.set(r.uleb(), m.scaled(atOffset, int64(r.uleb())))
	case 0x06: // restore_extended
		m.restore(r.uleb())
	case 0x07: // undefined
		m.set(r.uleb(), rule{kind: undefined})
	case 0x08: // same_value
		m.set(r.uleb(), rule{kind: sameValue})
	case 0x09: // register
		m.set(r.uleb(), rule{kind: inReg, reg: register(r)})
	case 0x0a: // remember_state
		m.remembered = append(m.remembered, m.row)
		return len(m.remembered) <= maxRemembered
	case 0x0b: // restore_state
		last := len(m.remembered) - 1
		if last < 0 {
			return false
		}
		m.row, m.remembered = m.remembered[last], m.remembered[:last]
	case 0x0c: // def_cfa
		*cfa = rule{kind: inReg, reg: register(r), offset: int32(r.uleb())}
	case 0x0d: // def_cfa_register
		cfa.kind, cfa.reg = inReg, register(r)
	case 0x0e: // def_cfa_offset
		cfa.offset = int32(r.uleb())
	case 0x0f: // def_cfa_expression
		cfa.kind, cfa.expr = isExpr, expression(r)
	case 0x10: // expression
		m.set(r.uleb(), rule{kind: atExpr, expr: expression(r)})
	case 0x11: // offset_extended_sf
		m.set(r.uleb(), m.scaled(atOffset, r.sleb()))
	case 0x12: // def_cfa_sf
		*cfa = rule{kind: inReg, reg: register(r), offset: int32(r.sleb() * m.cie.dataAlign)}
	case 0x13: // def_cfa_offset_sf
		cfa.offset = int32(r.sleb() * m.cie.dataAlign)
	case 0x14: // val_offset
		m.set(r.uleb(), m.scaled(isOffset, int64(r.uleb())))
	case 0x15: // val_offset_sf
		m.set(r.uleb(), m.scaled(isOffset, r.sleb()))
	case 0x16: // val_expression
		m.set(r.uleb(), rule{kind: isExpr, expr: expression(r)})
	case 0x2e: // GNU_args_size
		r.uleb()
	default:
		return false
	}
	return true
}

func (m *machine) scaled(kind ruleKind, n int64) rule {
	return rule{kind: kind, offset: int32(n * m.cie.dataAlign)}
}

// set ignores the vector registers, on which no frame's address depends.
func (m *machine) set(reg uint64, to rule) {
	if reg < numRegs {
		m.row.regs[reg] = to
	}
}

func (m *machine) restore(reg uint64) {
	if reg < numRegs {
		m.row.regs[reg] = m.initial[reg]
	}
}

func register(r *reader) uint8 { return uint8(min(r.uleb(), numRegs)) }

func expression(r *reader) *reader { return new(r.sub(r.uleb())) }
