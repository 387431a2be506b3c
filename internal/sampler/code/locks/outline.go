package locks

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/sampler/code"
)

// outline is what a search for a few byte patterns finds in a function. It spares
// most functions the decoding. It may find too much.
type outline struct {
	takes, releases bool // a mutex or a semaphore
	channels        bool // the standard library uses none as a semaphore
	defers          bool
	methods         [2]bool // calls of an interface's first and second
	callees         []*function
	closures        []*function
}

func (c *cache) outlineOf(f *function) *outline {
	if f.outline != nil {
		return f.outline
	}
	o := new(outline)
	if f.outline = o; !f.readable() {
		return o
	}
	const scansPerAnalysis = 32
	text := f.Text()
	c.work += len(text) / scansPerAnalysis
	add := func(list *[]*function, entry uintptr) bool {
		if entry == 0 || code.EntryOf(entry) != entry {
			return false
		}
		if other := c.functionAt(entry); other.primitive.action != none {
			o.note(other.primitive, f.standard)
		} else if other != f && !slices.Contains(*list, other) && f.follows(other) {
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
			found, _ := inlinedAt(f.Entry + uintptr(i))
			for _, p := range found {
				o.note(p, f.standard)
			}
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

func (o *outline) note(p primitive, standard bool) {
	switch {
	case p.action == runDeferred:
		o.defers = true
	case p.action == deferClosure, p.action == deferRecord:
	case p.kind == Channel:
		o.channels = !standard
	case p.action == release, p.action == wake:
		o.releases = true
	default:
		o.takes = true
	}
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

// follows reports whether a call from f to callee is looked into. A package
// leaves others' locks as they were, unless the function's name says otherwise.
func (f *function) follows(callee *function) bool {
	return callee.role == ordinary && (callee.pkg == f.pkg || callee.lockLike && (!callee.standard || callee.pkg == "sync"))
}

var lockWords = []string{"lock", "acquire", "release", "enter", "leave", "admit", "reserve", "semaphore", "limiter"}

func isLockLike(name string) bool {
	name = strings.ToLower(strings.TrimPrefix(name, packageOf(name)))
	return slices.ContainsFunc(lockWords, func(word string) bool { return strings.Contains(name, word) })
}

// usesLocks reports whether f is worth analyzing.
func (c *cache) usesLocks(f *function, sc scope) bool {
	const maxHelperSize = 1 << 10
	o := c.outlineOf(f)
	if !sc.running && !sc.thorough && sc.nesting == 0 && !f.lockLike {
		// Nearly all callees unlock what they lock, and the large ones are no helpers.
		takes, releases := c.lockingOf(f)
		if takes && releases || takes == releases && f.size() > maxHelperSize {
			return false
		}
	}
	if o.takes || o.releases || o.channels || sc.interfaces && o.methods[1] && (o.methods[0] || !sc.running) {
		return true
	}
	hasEffect := func(sc scope) func(*function) bool {
		return func(other *function) bool { return !c.summaryOf(other, sc).empty() }
	}
	return slices.ContainsFunc(o.callees, hasEffect(sc.ofCallee())) || slices.ContainsFunc(o.closures, hasEffect(sc.ofClosure(o)))
}

// lockingOf tells what f and its deferred closures do to mutexes and semaphores by themselves.
func (c *cache) lockingOf(f *function) (takes, releases bool) {
	o := c.outlineOf(f)
	takes, releases = o.takes, o.releases
	for _, closure := range o.closures {
		releases = releases || takes && o.defers && c.outlineOf(closure).releases
	}
	return takes, releases
}
