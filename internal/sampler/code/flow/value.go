// Package flow follows values through the registers and stack slots of one
// compiled Go function on amd64, along every path of its control flow.
package flow

import (
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

// Value is a node's value plus Off, or without a node the constant Off. Values
// that are == are the same at run time.
type Value struct {
	Node *Node
	Off  int64
}

// Node stands for what one instruction computed, or what met at one join.
type Node struct {
	Op   Op
	Reg  x86.Reg
	X, Y Value
	N    int64
}

// Op is how a node came about.
type Op uint8

// The origins of a node.
const (
	Unknown Op = iota
	Arg        // Reg as the function was entered
	Stack      // the stack pointer as the function was entered
	Result     // Reg after a call
	Phi        // differs by the path taken
	Load       // the word at X, when the instruction ran
	Sum        // X + Y*N
	Narrow     // the low N bytes of X
	Equal      // 1 if X is N, else 0
	Either     // in a recipe: X, or Y if that cannot be evaluated
)

const (
	word     = 8
	maxDepth = 8 // of the expressions that are compared, rewritten or evaluated
)

var stackBase = &Node{Op: Stack}

// framePointer is where a function with a frame keeps its caller's BP.
var framePointer = Value{stackBase, -word}

// NewUnknown returns a value that is like no other.
func NewUnknown() Value { return Value{Node: new(Node)} }

// Plus returns v + off.
func (v Value) Plus(off int64) Value { return Value{v.Node, v.Off + off} }

// Is reports whether v's node came about by op.
func (v Value) Is(op Op) bool { return v.Node != nil && v.Node.Op == op }

// IsConstant reports whether v is just Off.
func (v Value) IsConstant() bool { return v.Node == nil }

// Widened returns what v was narrowed from.
func (v Value) Widened() Value {
	for v.Is(Narrow) && v.Off == 0 {
		v = v.Node.X
	}
	return v
}

// Alike reports whether a and b are computed alike. They are then the same,
// unless memory changed between their loads.
func Alike(a, b Value) bool { return alike(a, b, maxDepth) }

func alike(a, b Value, depth int) bool {
	if a.Off != b.Off || a.Node == b.Node {
		return a == b
	}
	if depth == 0 || !a.isComputed() && !a.Is(Either) || !b.Is(a.Node.Op) {
		return false
	}
	return a.Node.N == b.Node.N && alike(a.Node.X, b.Node.X, depth-1) && alike(a.Node.Y, b.Node.Y, depth-1)
}

// same reports whether two nodes are one, or the same arithmetic on the same
// operands: the compiler repeats an address's last steps.
func same(a, b *Node) bool {
	return a == b || a != nil && b != nil && a.Op == Sum && b.Op == Sum && a.N == b.N && same(a.X.Node, b.X.Node) && same(a.Y.Node, b.Y.Node)
}

func (v Value) isComputed() bool { return v.Is(Load) || v.Is(Sum) || v.Is(Narrow) }

// rewrite rebuilds v from the bottom up. replace may stand in for any node; a
// leaf that it leaves alone fails the whole.
func rewrite(v Value, depth int, replace func(*Node) (Value, bool), load func(addr Value) (Value, bool)) (Value, bool) {
	if v.IsConstant() {
		return v, true
	}
	if other, ok := replace(v.Node); ok {
		return other.Plus(v.Off), true
	}
	if depth == 0 || !v.isComputed() {
		return Value{}, false
	}
	x, okX := rewrite(v.Node.X, depth-1, replace, load)
	y, okY := rewrite(v.Node.Y, depth-1, replace, load)
	switch {
	case !okX || !okY:
		return Value{}, false
	case v.Is(Load):
		loaded, ok := load(x)
		return loaded.Plus(v.Off), ok
	case v.Is(Sum):
		return sum(new(Node), x, y, v.Node.N).Plus(v.Off), true
	}
	return narrow(new(Node), x, v.Node.N).Plus(v.Off), true
}

// sum returns x + y*scale, in n if it takes a node.
func sum(n *Node, x, y Value, scale int64) Value {
	off := x.Off + y.Off*scale
	switch {
	case y.IsConstant():
		return Value{x.Node, off}
	case x.IsConstant() && scale == 1:
		return Value{y.Node, off}
	}
	*n = Node{Op: Sum, X: Value{Node: x.Node}, Y: Value{Node: y.Node}, N: scale}
	return Value{n, off}
}

// narrow returns the low bytes of x, in n if it takes a node.
func narrow(n *Node, x Value, size int64) Value {
	switch {
	case size >= word:
		return x
	case x.IsConstant():
		return Value{Off: x.Off & (1<<(8*size) - 1)}
	}
	*n = Node{Op: Narrow, X: x, N: size}
	return Value{Node: n}
}

func loadOf(addr Value) Value { return Value{Node: &Node{Op: Load, X: addr}} }

// FromArguments reports whether v follows from arguments and globals alone.
func (v Value) FromArguments() bool {
	_, ok := rewrite(v, maxDepth,
		func(n *Node) (Value, bool) { return Value{Node: n}, n.Op == Arg },
		func(addr Value) (Value, bool) { return addr, true })
	return ok
}

// Copier copies values out of a graph, which any of its own nodes would keep in
// memory. Values that shared a node still do.
type Copier map[*Node]*Node

// Copy returns the copy of v.
func (c Copier) Copy(v Value) Value {
	if v.Node != nil && c[v.Node] == nil {
		n := new(*v.Node)
		c[v.Node] = n
		n.X, n.Y = c.Copy(n.X), c.Copy(n.Y)
	}
	return Value{c[v.Node], v.Off}
}

// Activation is one call of a function that has not returned.
type Activation interface {
	FramePointer() uintptr // 0 if unknown
	Argument(x86.Reg) (uintptr, bool)
}

// Evaluate computes a value that [State.Recipe] returned. It may fault: callers
// defer [label.EndProbe].
func (v Value) Evaluate(in Activation) (_ uintptr, ok bool) {
	var x uintptr
	switch n := v.Node; {
	case n == nil:
		ok = true
	case n.Op == Stack:
		x, ok = in.FramePointer()+word, in.FramePointer() != 0
	case n.Op == Arg:
		x, ok = in.Argument(n.Reg)
	case n.Op == Load:
		if x, ok = n.X.Evaluate(in); ok {
			x = label.Peek[uintptr](x)
		}
	case n.Op == Either:
		if x, ok = n.X.Evaluate(in); !ok {
			x, ok = n.Y.Evaluate(in)
		}
	case n.Op == Narrow:
		x, ok = n.X.Evaluate(in)
		x &= 1<<(8*n.N) - 1
	case n.Op == Sum:
		if x, ok = n.X.Evaluate(in); ok {
			var y uintptr
			y, ok = n.Y.Evaluate(in)
			x += y * uintptr(n.N)
		}
	}
	return x + uintptr(v.Off), ok
}
