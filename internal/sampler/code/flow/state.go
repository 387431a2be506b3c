package flow

import (
	"slices"

	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// State is what is known at one point of a function, on every path to it.
type State struct {
	Regs  [x86.NumRegs]Value
	cells []cell
	flags comparison
}

// cell is a known piece of the frame, or of a closure on the heap, which never
// changes. Other memory may change at any time.
type cell struct {
	addr  Value
	size  int64
	value Value
}

// comparison is what the flags tell: how node compares with a constant.
type comparison struct {
	node *Node
	with int64
}

const maxCells = 96

func (s *State) clone() State { return State{s.Regs, slices.Clone(s.cells), s.flags} }

func (s *State) equal(t *State) bool {
	return s.Regs == t.Regs && s.flags == t.flags && slices.Equal(s.cells, t.cells)
}

func (s *State) cellAt(addr Value) (cell, bool) {
	for _, c := range s.cells {
		if c.addr == addr {
			return c, true
		}
	}
	return cell{}, false
}

// Word returns the word at addr, if it is known.
func (s *State) Word(addr Value) (Value, bool) {
	c, ok := s.cellAt(addr)
	return c.value, ok && c.size == word
}

// Saved reports whether v is in a slot of the frame.
func (s *State) Saved(v Value) bool {
	return slices.ContainsFunc(s.cells, func(c cell) bool { return c.value == v })
}

func (s *State) store(addr Value, size int64, v Value) {
	if !addr.Is(Stack) {
		_, inClosure := s.cellAt(Value{Node: addr.Node})
		if beginsClosure := addr.Is(Result) && addr.Off == 0 && isCode(v); !inClosure && !beginsClosure {
			return
		}
	}
	s.cells = slices.DeleteFunc(s.cells, func(c cell) bool {
		return c.addr.Node == addr.Node && c.addr.Off < addr.Off+size && addr.Off < c.addr.Off+c.size
	})
	if len(s.cells) == maxCells {
		// The wide ones hold nothing that we could use.
		oldest := max(0, slices.IndexFunc(s.cells, func(c cell) bool { return c.size != word }))
		s.cells = slices.Delete(s.cells, oldest, oldest+1)
	}
	s.cells = append(s.cells, cell{addr, size, v})
}

const minAddress = 1 << 16

func isCode(v Value) bool {
	return v.IsConstant() && v.Off >= minAddress && code.EntryOf(uintptr(v.Off)) == uintptr(v.Off)
}

// Closure returns the entry of the function that the func value v runs, or 0.
func (s *State) Closure(v Value) uintptr {
	entry, ok := s.Word(v)
	if v.IsConstant() && v.Off >= minAddress { // one that captures nothing is in read-only data
		entry, ok = Value{Off: int64(code.Word(uintptr(v.Off)))}, true
	}
	if !ok || !isCode(entry) {
		return 0
	}
	return uintptr(entry.Off)
}

// Recipe returns v in terms of what can be read while the function stands here:
// its slots, globals, its arguments as the caller knows them, and memory that
// these lead to. If there is no way, the result evaluates to nothing.
func (s *State) Recipe(v Value) Value {
	framed := s.Regs[x86.BP] == framePointer
	recipe, ok := rewrite(v, maxDepth, func(n *Node) (Value, bool) {
		for _, c := range s.cells {
			if framed && same(c.value.Node, n) && c.size == word && c.addr.Is(Stack) {
				slot := loadOf(c.addr).Plus(-c.value.Off)
				if n.Op == Arg {
					slot = Value{Node: &Node{Op: Either, X: slot, Y: Value{Node: n}}}
				}
				return slot, true
			}
		}
		return Value{Node: n}, n.Op == Arg || n.Op == Stack && framed
	}, func(addr Value) (Value, bool) {
		_, overwritten := s.cellAt(addr)
		return loadOf(addr), !overwritten
	})
	if !ok {
		return noRecipe
	}
	return recipe
}

var noRecipe = NewUnknown()

// FromCallee translates a value of a function that is called here. What the
// callee made itself is unknown, unless result finds it among its results.
func (s *State) FromCallee(v Value, result func(*Node) (Value, bool)) Value {
	translated, ok := rewrite(v, maxDepth, func(n *Node) (Value, bool) {
		if n.Op == Arg {
			return s.Regs[n.Reg], true
		}
		return result(n)
	}, func(addr Value) (Value, bool) {
		if known, ok := s.Word(addr); ok {
			return known, true
		}
		return loadOf(addr), true
	})
	if !ok {
		return NewUnknown().Plus(v.Off)
	}
	return translated
}
