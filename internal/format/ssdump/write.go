package ssdump

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/format/calltree"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// Write2 writes all of d's samples as one uncompressed ssdump2 tree.
func Write2(w io.Writer, d *document.Document) error {
	root, err := oneTree(d, "ssdump2")
	if err != nil {
		return err
	}
	_, err = w.Write(appendTree(nil, root, nil))
	return err
}

// Write3 writes d as an uncompressed ssdump3, with a tree for each group.
func Write3(w io.Writer, d *document.Document) error {
	c, err := newCounter(d, "ssdump3")
	if err != nil {
		return err
	}
	groups := map[string][]report.Sample{}
	for _, s := range d.Profile.Samples {
		groups[s.Group] = append(groups[s.Group], s)
	}
	var out []byte
	if len(groups) > 0 {
		out = binary.AppendVarint(out, int64(len(groups)))
	}
	blockOfOne := binary.AppendVarint(nil, 1)
	for _, label := range slices.Sorted(maps.Keys(groups)) {
		root, err := c.tree(groups[label])
		if err != nil {
			return err
		}
		out = append(appendTree(appendString(out, label), root, blockOfOne), 0)
	}
	_, err = w.Write(append(out, 0))
	return err
}

// WriteD3 writes the tree of [Write2] as the JSON that d3-flame-graph draws.
func WriteD3(w io.Writer, d *document.Document) error {
	root, err := oneTree(d, "d3")
	if err != nil {
		return err
	}
	_, err = w.Write(appendD3(nil, root))
	return err
}

func oneTree(d *document.Document, format string) (*calltree.Node, error) {
	c, err := newCounter(d, format)
	if err != nil {
		return nil, err
	}
	return c.tree(d.Profile.Samples)
}

// appendTree appends the nodes breadth first, each after prefix.
func appendTree(out []byte, root *calltree.Node, prefix []byte) []byte {
	type entry struct {
		*calltree.Node
		parent int
	}
	queue := []entry{{root, -1}}
	for id := 0; id < len(queue); id++ {
		n := queue[id]
		out = append(out, prefix...)
		out = binary.AppendVarint(out, int64(id))
		out = binary.AppendVarint(out, int64(n.parent))
		out = binary.AppendVarint(out, n.Total)
		name, class, _ := strings.Cut(n.Name, "@")
		out = appendString(appendString(out, class), name)
		for _, child := range n.Children {
			queue = append(queue, entry{child, id})
		}
	}
	return out
}

func appendString(out []byte, s string) []byte {
	s = strings.ToValidUTF8(s, "\uFFFD")
	return append(binary.AppendVarint(out, int64(len(s))), s...)
}

// appendD3 nests by hand, since encoding/json may refuse a deep stack.
func appendD3(out []byte, n *calltree.Node) []byte {
	name, _ := json.Marshal(n.Name) // a string always encodes
	out = append(append(out, `{"name":`...), name...)
	out = strconv.AppendInt(append(out, `,"value":`...), n.Total, 10)
	separator := `,"children":[`
	for _, child := range n.Children {
		out, separator = appendD3(append(out, separator...), child), ","
	}
	if len(n.Children) > 0 {
		out = append(out, ']')
	}
	return append(out, '}')
}
