package locks

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tailprof/tailprof/internal/sampler/code"
)

// outline is what a search for a few byte patterns finds in a function. It spares
// most functions the decoding. It may find too much, but never too little.
type outline struct {
	atomics  bool // as in an inlined Lock or Unlock
	methods  [2]bool
	callees  []*function
	closures []*function
}

func (c *cache) outlineOf(f *function) *outline {
	if f.outline != nil {
		return f.outline
	}
	o := new(outline)
	if f.outline = o; !f.readable() {
		return o
	}
	const scansPerAnalysis = 16
	text := f.Text()
	c.work += len(text) / scansPerAnalysis
	add := func(list *[]*function, entry uintptr) bool {
		if entry == 0 || code.EntryOf(entry) != entry {
			return false
		}
		if other := c.functionAt(entry); other != f && !slices.Contains(*list, other) && (other.primitive.action != none || f.follows(other)) {
			*list = append(*list, other)
		}
		return true
	}
	relative := func(at int) uintptr {
		return f.Entry + uintptr(at+4) + uintptr(int32(binary.LittleEndian.Uint32(text[at:])))
	}
	for i := 0; i+5 <= len(text); i++ {
		switch b := text[i:]; {
		case b[0] == 0xe8, b[0] == 0xe9: // CALL, JMP
			add(&o.callees, relative(i+1))
		case b[0]&0xfb == 0x48 && b[1] == 0x8d && b[2]&0xc7 == 0x05 && len(b) >= 7: // LEAQ of a global
			if to := relative(i + 3); near(to, f.Entry) && !add(&o.closures, to) {
				add(&o.closures, code.Word(to))
			}
		case b[0] == 0xf0 && (bytes.Contains(b[1:4], []byte{0x0f, 0xb1}) || bytes.Contains(b[1:4], []byte{0x0f, 0xc1})): // LOCK CMPXCHG, XADD
			_, named := inlinedAt(f.Entry + uintptr(i))
			o.atomics = o.atomics || named
		case b[0]&0xf8 == 0x48 && b[1] == 0x8b && b[2]&0xc0 == 0x40: // MOVQ from a small offset
			offset := b[3]
			if b[2]&7 == 4 {
				offset = b[4]
			}
			if (offset == firstMethod || offset == firstMethod+word) && callsRegister(b[:min(len(b), 32)]) {
				o.methods[(offset-firstMethod)/word] = true
			}
		}
	}
	return o
}

func (o *outline) defers() bool {
	return slices.ContainsFunc(o.callees, func(f *function) bool { return f.primitive.action == runDeferred })
}

func near(a, b uintptr) bool { return max(a, b)-min(a, b) < 1<<30 }

func callsRegister(text []byte) bool {
	for i := 1; i < len(text); i++ {
		if text[i-1] == 0xff && text[i]&0xf8 == 0xd0 {
			return true
		}
	}
	return false
}

// follows reports whether a call from f to callee is looked into. The standard
// library leaves others' locks as they were, but for sync's method values.
func (f *function) follows(callee *function) bool {
	return callee.role == ordinary && (!callee.standard || callee.pkg == f.pkg || callee.pkg == "sync")
}

// usesLocks reports whether f may take or release a lock, as far as sc looks.
func (c *cache) usesLocks(f *function, sc scope) bool {
	o := c.outlineOf(f)
	if o.atomics || sc.interfaces && o.methods[1] && (o.methods[0] || !sc.running) {
		return true
	}
	hasEffect := func(sc scope) func(*function) bool {
		return func(other *function) bool {
			if a := other.primitive.action; a != none {
				return a < deferClosure
			}
			return !c.summaryOf(other, sc).empty()
		}
	}
	return slices.ContainsFunc(o.callees, hasEffect(sc.ofCallee())) || slices.ContainsFunc(o.closures, hasEffect(sc.ofClosure(o)))
}
