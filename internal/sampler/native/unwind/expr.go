package unwind

// evaluate runs the part of DWARF's expression language that compilers and
// linkers put in .eh_frame: for the PLT, signal frames and realigned stacks.
// It has no jumps, so it ends.
func evaluate(r reader, regs *Regs, stack Stack, initial ...uint64) (uint64, bool) {
	var space [8]uint64
	values := append(space[:0], initial...)
	pop := func() (top uint64) {
		if len(values) == 0 {
			r.err = errMalformed
			return 0
		}
		top, values = values[len(values)-1], values[:len(values)-1]
		return top
	}
	for r.more() {
		var value uint64
		ok := true
		switch op := r.u8(); {
		case op == 0x06: // deref
			value, ok = stack.Word(pop())
		case op >= 0x08 && op <= 0x0f && op%2 == 0: // const1u to const8u
			value = r.unsigned(1 << ((op - 0x08) / 2))
		case op >= 0x08 && op <= 0x0f: // const1s to const8s
			value = uint64(r.signed(1 << ((op - 0x08) / 2)))
		case op == 0x10: // constu
			value = r.uleb()
		case op == 0x11: // consts
			value = uint64(r.sleb())
		case op == 0x13: // drop
			pop()
			continue
		case op == 0x23: // plus_uconst
			value = pop() + r.uleb()
		case op >= 0x30 && op <= 0x4f: // lit0 to lit31
			value = uint64(op - 0x30)
		case op >= 0x70 && op <= 0x8f: // breg0 to breg31
			value, ok = regs.Get(int(op - 0x70))
			value += uint64(r.sleb())
		default:
			right := pop()
			value, ok = binaryOp(op, pop(), right)
		}
		if !ok {
			return 0, false
		}
		values = append(values, value)
	}
	result := pop()
	return result, r.err == nil
}

func binaryOp(op byte, left, right uint64) (uint64, bool) {
	switch op {
	case 0x1a:
		return left & right, true
	case 0x1c:
		return left - right, true
	case 0x1e:
		return left * right, true
	case 0x21:
		return left | right, true
	case 0x22:
		return left + right, true
	case 0x24:
		return left << right, true
	case 0x25:
		return left >> right, true
	case 0x2a: // ge
		if int64(left) >= int64(right) {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
