// Package ssdump reads and writes the profile formats of spf4j: ssdump2,
// ssdump3 and its d3 JSON. docs/file-format.md describes the encodings.
package ssdump

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/calltree"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// countLength is the time that one count stands for in the files that we write.
const countLength = int64(10 * time.Millisecond)

const rootName = "ROOT@JVM"

// frameText returns a frame as spf4j spells it: name@class. The class of Go
// code is its package and pointer receiver, and that of native code its module.
func frameText(f *report.Frame) string {
	name := document.FrameName(f)
	if strings.Contains(name, "@") {
		return name
	}
	if f.Module != "" {
		return name + "@" + path.Base(f.Module)
	}
	class, rest := stack.Split(name)
	if class == "" || rest == "" {
		return name + "@"
	}
	if receiver, method, ok := strings.Cut(rest, ")."); ok && strings.HasPrefix(rest, "(") {
		return method + "@" + class + "." + receiver + ")"
	}
	return rest + "@" + class
}

// counter turns the values of one file into counts.
type counter struct {
	perCount int64
	carry    int64
}

func newCounter(d *document.Document, format string) (*counter, error) {
	if d.Base != nil {
		return nil, fmt.Errorf("%s %w", format, document.ErrComparison)
	}
	c := &counter{perCount: 1}
	if d.Profile.Unit == report.Nanoseconds {
		c.perCount = countLength
	}
	c.carry = c.perCount / 2
	return c, nil
}

// tree returns the call tree of samples, in counts.
func (c *counter) tree(samples []report.Sample) (*calltree.Node, error) {
	root := calltree.Build(samples, nil, frameText)
	root.Name = rootName
	c.round(root)
	if root.Total > math.MaxInt32 {
		return nil, fmt.Errorf("spf4j's formats hold at most %d counts in a tree, and this one has %d", math.MaxInt32, root.Total)
	}
	return root, nil
}

// round hands each remainder on to the next node in depth-first order, which
// keeps every subtree, and not only the root, within one count of its value.
func (c *counter) round(n *calltree.Node) {
	c.carry += max(n.Self, 0)
	n.Self, c.carry = c.carry/c.perCount, c.carry%c.perCount
	n.Total = n.Self
	for _, child := range n.Children {
		c.round(child)
		n.Total += child.Total
	}
	n.Children = slices.DeleteFunc(n.Children, func(child *calltree.Node) bool { return child.Total == 0 })
}
