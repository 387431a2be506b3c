// Package calltree merges stacks by the names of their frames.
package calltree

import (
	"cmp"
	"slices"

	"github.com/tailprof/tailprof/report"
)

// Weight is a node's part of one profile.
type Weight struct {
	Self  int64
	Total int64 // with its children's
}

// Node is a path of calls from the root.
type Node struct {
	Name  string
	Frame *report.Frame // the first that had this name here; nil at the root
	Weight
	Base     Weight
	Children []*Node // sorted by name
}

// Build returns the root of the tree of two sets of samples. base may be nil.
func Build(samples, base []report.Sample, name func(*report.Frame) string) *Node {
	type edge struct {
		from *Node
		name string
	}
	depth := 0
	if len(samples) > 0 {
		depth = len(samples[0].Stack)
	}
	var (
		root  = &Node{}
		nodes = make(map[edge]*Node, 2*depth)
		names = make(map[*report.Frame]string, 2*depth)
	)
	add := func(samples []report.Sample, weight func(*Node) *Weight) {
		for _, s := range samples {
			node := root
			weight(node).Total += s.Value
			for _, f := range s.Stack {
				text, ok := names[f]
				if !ok {
					text = name(f)
					names[f] = text
				}
				child := nodes[edge{node, text}]
				if child == nil {
					child = &Node{Name: text, Frame: f}
					nodes[edge{node, text}] = child
					node.Children = append(node.Children, child)
				}
				node = child
				weight(node).Total += s.Value
			}
			weight(node).Self += s.Value
		}
	}
	add(samples, func(n *Node) *Weight { return &n.Weight })
	add(base, func(n *Node) *Weight { return &n.Base })
	root.sort()
	return root
}

func (n *Node) sort() {
	slices.SortFunc(n.Children, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, child := range n.Children {
		child.sort()
	}
}

// Walk calls visit with the path to each node below n, parents first. The path
// leaves out n, and is valid only during the call.
func (n *Node) Walk(visit func(path []*Node)) { n.walk(make([]*Node, 0, 128), visit) }

func (n *Node) walk(path []*Node, visit func([]*Node)) {
	for _, child := range n.Children {
		path := append(path, child)
		visit(path)
		child.walk(path, visit)
	}
}
