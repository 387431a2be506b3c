package stack

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/tailprof/tailprof/report"
)

// Key tells slices of frames apart, and not their contents. So two stacks of one
// Table are equal exactly if their keys are.
type Key struct {
	first **report.Frame
	depth int
}

// KeyOf returns the key of a stack.
func KeyOf(s report.Stack) Key {
	if len(s) == 0 {
		return Key{}
	}
	return Key{&s[0], len(s)}
}

// Named is a Go stack as reports show it, and the state that its tip shows.
type Named struct {
	Stack report.Stack
	State report.State
}

// Table keeps one copy of each stack. Its zero value is ready. It only grows, so
// an owner that lives long replaces it by its Size. It is not safe for concurrent use.
type Table struct {
	byKey  map[Key]report.Stack
	byHash map[uint64][]report.Stack
	byPCs  map[string]Named
	joined map[[2]Key]report.Stack
	pcs    []byte
	size   int64
}

var seed = maphash.MakeSeed()

// Size returns about how many bytes the table holds.
func (t *Table) Size() int64 { return t.size }

// Intern returns the table's copy of a stack, which nobody may change. Frames
// are compared by their addresses, as package-wide Intern makes them unique.
func (t *Table) Intern(s report.Stack) report.Stack {
	shared, ok := t.byKey[KeyOf(s)]
	if ok || len(s) == 0 {
		return shared
	}
	var hash uint64
	for _, f := range s {
		hash = hash*31 + maphash.Comparable(seed, f)
	}
	if i := slices.IndexFunc(t.byHash[hash], func(known report.Stack) bool { return slices.Equal(known, s) }); i >= 0 {
		shared = t.byHash[hash][i]
	} else {
		shared = slices.Clip(s)
		put(&t.byHash, hash, append(t.byHash[hash], shared))
	}
	put(&t.byKey, KeyOf(s), shared)
	t.size += 8*int64(len(s)) + 128
	return shared
}

// Join returns outer followed by inner.
func (t *Table) Join(outer, inner report.Stack) report.Stack {
	if len(outer) == 0 {
		return t.Intern(inner)
	}
	key := [2]Key{KeyOf(outer), KeyOf(inner)}
	joined, ok := t.joined[key]
	if !ok {
		joined = t.Intern(slices.Concat(outer, inner))
		put(&t.joined, key, joined)
	}
	return joined
}

// Name names program counters of this process, as runtime.Callers gives them.
func (t *Table) Name(pcs []uintptr) Named {
	return t.NameWith(pcs, func() Named {
		raw := Frames(pcs)
		tidy := Tidy(raw, raw[0].Func != "runtime.goexit")
		if len(tidy) == 0 { // a goroutine that is just starting or ending
			tidy = raw
		}
		return Named{tidy, State(raw)}
	})
}

// NameWith is Name for a source that names its frames itself.
func (t *Table) NameWith(pcs []uintptr, name func() Named) Named {
	t.pcs = t.pcs[:0]
	for _, pc := range pcs {
		t.pcs = binary.LittleEndian.AppendUint64(t.pcs, uint64(pc))
	}
	named, ok := t.byPCs[string(t.pcs)]
	if !ok {
		named = name()
		named.Stack = t.Intern(named.Stack)
		put(&t.byPCs, string(t.pcs), named)
		t.size += int64(len(t.pcs)) + 64
	}
	return named
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
