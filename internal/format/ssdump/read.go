package ssdump

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/report"
)

// rootIDs is the first record's id and parent id, 0 and -1, as Avro writes them.
const rootIDs = "\x00\x01"

// Is2 reports whether data begins as an ssdump2 does.
func Is2(data []byte) bool { return len(data) >= 2 && string(data[:2]) == rootIDs }

// Is3 reports whether data begins as an ssdump3 does: a block, a label, another
// block and a root.
func Is3(data []byte) bool {
	d := newDecoder(data)
	if d.blockLength() == 0 {
		return d.err == nil && len(d.rest) == 0
	}
	d.text()
	return d.blockLength() > 0 && Is2(d.rest)
}

// Parse2 reads an uncompressed ssdump2, whose samples all get the given group.
// Frames are named name@class, and values are counts.
func Parse2(data []byte, group string) (*document.Document, error) {
	d := newDecoder(data)
	for len(d.rest) > 0 && d.err == nil {
		d.node()
	}
	d.endTree(group)
	return d.document("ssdump2")
}

// Parse3 reads an uncompressed ssdump3, as [Parse2] does.
func Parse3(data []byte) (*document.Document, error) {
	d := newDecoder(data)
	d.items(func() {
		group := d.text()
		d.items(d.node)
		d.endTree(group)
	})
	if len(d.rest) > 0 {
		d.fail(fmt.Errorf("%d bytes follow the last group", len(d.rest)))
	}
	return d.document("ssdump3")
}

// decoder reads Avro's binary encoding. After its first error it reads zeros.
type decoder struct {
	rest []byte
	err  error

	nodes []node // of the tree being read
	byID  map[int32]int

	frames  map[[2]string]*report.Frame
	records int
	tally   input.Tally
	samples []report.Sample
}

type node struct {
	frame  *report.Frame
	parent int // an index into nodes
	depth  int
	self   int64
}

func newDecoder(data []byte) *decoder {
	return &decoder{rest: data, byID: map[int32]int{}, frames: map[[2]string]*report.Frame{}}
}

func (d *decoder) fail(err error) {
	if d.err == nil && err != nil {
		d.err, d.rest = err, nil
	}
}

func (d *decoder) long() int64 {
	v, n := binary.Varint(d.rest)
	switch {
	case n == 0:
		d.fail(input.ErrTruncated)
	case n < 0:
		d.fail(errors.New("a number does not fit 64 bits"))
	default:
		d.rest = d.rest[n:]
	}
	return v
}

func (d *decoder) int() int32 {
	v := d.long()
	if v < math.MinInt32 || v > math.MaxInt32 {
		d.fail(fmt.Errorf("the number %d does not fit 32 bits", v))
	}
	return int32(v)
}

func (d *decoder) text() string {
	n := d.long()
	if n < 0 {
		d.fail(errors.New("a string has a negative length"))
	} else if n > int64(len(d.rest)) {
		d.fail(input.ErrTruncated)
	}
	if d.err != nil {
		return ""
	}
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) blockLength() int64 {
	n := d.long()
	if n < 0 {
		d.long() // the block's size in bytes
		return -n
	}
	return n
}

// items calls item for each one of an array or a map.
func (d *decoder) items(item func()) {
	for n := d.blockLength(); n > 0; n = d.blockLength() {
		for ; n > 0 && d.err == nil; n-- {
			item()
		}
	}
}

func (d *decoder) countRecord() {
	d.records++
	d.fail(input.CheckRecords(d.records))
}

func (d *decoder) node() {
	id, parentID, count := d.int(), d.int(), int64(d.int())
	class, name := d.text(), d.text()
	d.countRecord()
	_, repeated := d.byID[id]
	parent, known := d.byID[parentID]
	n := node{self: count}
	switch {
	case d.err != nil:
		return
	case count < 0:
		d.fail(fmt.Errorf("node %d has a negative count", id))
	case repeated:
		d.fail(fmt.Errorf("two nodes have the id %d", id))
	case len(d.nodes) == 0 && id != 0:
		d.fail(fmt.Errorf("the first node has the id %d, and the root's is 0", id))
	case len(d.nodes) == 0:
	case !known:
		d.fail(fmt.Errorf("node %d comes before its parent, %d", id, parentID))
	case d.nodes[parent].self < count:
		d.fail(fmt.Errorf("the children of node %d have more samples than it has", parentID))
	default:
		d.nodes[parent].self -= count
		n.frame, n.parent, n.depth = d.frame(class, name), parent, d.nodes[parent].depth+1
	}
	d.byID[id] = len(d.nodes)
	d.nodes = append(d.nodes, n)
}

func (d *decoder) frame(class, name string) *report.Frame {
	key := [2]string{class, name}
	f := d.frames[key]
	if f == nil {
		f = &report.Frame{Func: name}
		if class != "" {
			f.Func += "@" + class
		}
		d.frames[key] = f
	}
	return f
}

// endTree turns the nodes read so far into samples.
func (d *decoder) endTree(group string) {
	d.countRecord()
	for _, n := range d.nodes {
		if n.self > 0 {
			d.fail(d.tally.Add(n.depth, n.self))
		}
	}
	for _, n := range d.nodes {
		if n.self == 0 || d.err != nil {
			continue
		}
		stack := make(report.Stack, n.depth)
		for at := n; at.depth > 0; at = d.nodes[at.parent] {
			stack[at.depth-1] = at.frame
		}
		d.samples = append(d.samples, report.Sample{Stack: stack, Group: group, Value: n.self})
	}
	d.nodes, d.byID = d.nodes[:0], map[int32]int{}
}

func (d *decoder) document(format string) (*document.Document, error) {
	if d.err != nil {
		return nil, fmt.Errorf("reading %s: %w", format, d.err)
	}
	p := &report.Profile{Unit: report.Count, Samples: d.samples}
	p.Compact()
	return &document.Document{Profile: p, ByGroup: true}, nil
}
