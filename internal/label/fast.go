package label

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"
)

// The runtime's layouts, which selfTest verifies.
type (
	label    struct{ key, value string }
	labelSet struct{ list []label } // sorted by key
	eface    struct{ typ, data unsafe.Pointer }
)

// markText is the same for every mark, since some tools make a series of each
// label value. The address of its copy is the token.
const markText = "request"

// markedSet is a label set with its parts in one allocation.
type markedSet struct {
	labelSet
	only [1]label
	text [len(markText)]byte
	note atomic.Uint64
}

// The context key under which runtime/pprof keeps labels, and the type of the value.
var (
	labelsKey  any
	labelsType unsafe.Pointer
)

func labelsValue(key any, set unsafe.Pointer) any {
	if key != labelsKey {
		return nil
	}
	return *(*any)(unsafe.Pointer(&eface{labelsType, set}))
}

func dataOf(v any) unsafe.Pointer { return (*eface)(unsafe.Pointer(&v)).data }

func (m *Marker) markFast(parent context.Context) Mark {
	s := new(markedSet)
	copy(s.text[:], markText)
	s.only[0] = label{m.key, unsafe.String(&s.text[0], len(s.text))}
	s.list = s.only[:]

	inContext := dataOf(parent.Value(labelsKey))
	if inContext != nil {
		s.inherit((*labelSet)(inContext).list)
	}
	if onGoroutine := getLabels(); onGoroutine != nil && onGoroutine != inContext {
		s.inherit(copyLabels(uintptr(onGoroutine), m.key))
	}
	return Mark{Context: parent, set: unsafe.Pointer(s), token: Token(uintptr(unsafe.Pointer(&s.text)))}
}

// inherit adds the labels whose keys the set lacks.
func (s *markedSet) inherit(labels []label) {
	for _, l := range labels {
		i, found := slices.BinarySearchFunc(s.list, l.key, func(l label, key string) int { return strings.Compare(l.key, key) })
		if !found {
			s.list = slices.Insert(s.list, i, l)
		}
	}
}

// SetNote leaves a number with the mark, for whoever meets a goroutine that still
// bears it when nothing else is left. The portable path has no room for one.
func (k *Mark) SetNote(note uint64) {
	if k.set != nil {
		(*markedSet)(k.set).note.Store(note)
	}
}

// Note returns what SetNote left with the mark of a token, or 0.
func (t Token) Note() (note uint64) {
	if t == 0 || !Fast() {
		return 0
	}
	defer EndProbe(debug.SetPanicOnFault(true))
	var s *markedSet
	// The goroutine may have ended since, and the memory be another's by now.
	set := uintptr(t) - unsafe.Offsetof(s.text)
	if Peek[uintptr](set+unsafe.Offsetof(s.only)+2*word) == uintptr(t) {
		note = uint64(Peek[uintptr](set + unsafe.Offsetof(s.note)))
	}
	return note
}
