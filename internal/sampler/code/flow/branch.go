package flow

import "golang.org/x/arch/x86/x86asm"

// Tests returns the node that decides the branch at the end of b, or nil.
func (b *Block) Tests() *Node {
	node := b.Out.flags.node
	if len(b.Succs) != 2 || node == nil {
		return nil
	}
	if node.Op == Equal {
		return node.X.Node
	}
	return node
}

// Allows reports whether control can go from b to next if the node that b tests is value.
func (b *Block) Allows(next *Block, value int64) bool {
	if node := b.Out.flags.node; node.Op == Equal && value == node.N {
		value = 1
	} else if node.Op == Equal {
		value = 0
	}
	var jumps bool
	switch with := b.Out.flags.with; b.Code[len(b.Code)-1].Op {
	case x86asm.JE:
		jumps = value == with
	case x86asm.JNE:
		jumps = value != with
	case x86asm.JL:
		jumps = value < with
	case x86asm.JLE:
		jumps = value <= with
	case x86asm.JG:
		jumps = value > with
	case x86asm.JGE:
		jumps = value >= with
	default:
		return true
	}
	return jumps && next == b.Succs[0] || !jumps && next == b.Succs[1]
}
