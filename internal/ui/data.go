package ui

import (
	"cmp"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// data is a profile as scripts/model.js reads it. Stacks are nodes of a prefix
// tree, so that a large profile stays small.
type data struct {
	Unit     string      `json:"unit"` // "samples", or a unit of pprof
	View     report.View `json:"view"`
	Name     string      `json:"name"`
	BaseName string      `json:"baseName"`

	Funcs   []function `json:"funcs"`
	Frames  [][3]int   `json:"frames"` // function, file, line
	Files   []string   `json:"files"`
	Parents []int      `json:"parents"` // of each node; -1 at a root
	Nodes   []int      `json:"nodes"`   // each node's frame

	// A request's views are computed from its lanes, so it has no Samples.
	Samples []weight `json:"samples"`
	Base    []weight `json:"base"`
	Request *request `json:"request"`
}

type function struct {
	Name    string `json:"name"`
	Short   string `json:"short"`
	Package string `json:"pkg"`
	Library bool   `json:"library"`
}

type weight struct {
	Node  int          `json:"node"`
	Value int64        `json:"value"`
	State report.State `json:"state,omitempty"`
}

type request struct {
	Duration  int64      `json:"duration"`
	Threshold int64      `json:"threshold"`
	Lanes     []lane     `json:"lanes"`
	Critical  []interval `json:"critical"`
	Phases    []phase    `json:"phases"`
	Calls     []call     `json:"calls"`
}

type lane struct {
	Name      string      `json:"name"`
	Role      report.Role `json:"role"`
	ID        uint64      `json:"id"`
	Intervals []interval  `json:"intervals"`
}

type interval struct {
	Start  int64         `json:"start"`
	End    int64         `json:"end"`
	Node   int           `json:"node"`
	State  report.State  `json:"state"`
	Source report.Source `json:"source"`
	Reason string        `json:"reason,omitempty"`
	Phase  string        `json:"phase,omitempty"`
	Alike  int           `json:"alike,omitempty"`
	Merged int           `json:"merged,omitempty"`
}

type phase struct {
	Name  string `json:"name"`
	Start int64  `json:"start"`
	End   int64  `json:"end"`
	Span  string `json:"span"`
}

type call struct {
	Kind   string     `json:"kind"`
	Target string     `json:"target"`
	What   string     `json:"what"`
	Count  int        `json:"count"`
	Spans  [][2]int64 `json:"spans"`
}

// Data returns what the page's scripts draw.
func (p *Profile) Data() any {
	b := dataBuilder{
		data:  data{Unit: p.unit(), View: p.View, Name: "profile", BaseName: "base"},
		funcs: map[string]int{}, files: map[string]int{}, frames: map[[3]int]int{}, nodes: map[uint64]int{},
		byPointer: map[*report.Frame]int{}, own: map[string]bool{}, app: p.App,
	}
	if p.Group != nil && p.Base != nil {
		b.Name, b.BaseName = p.Group.Name, p.Group.BaseName
	}
	if p.Report != nil && p.Base == nil {
		b.Request = b.request(p.Report)
	} else {
		b.Samples = b.weights(p.Stacks(p.Profile))
	}
	if p.Base != nil {
		b.Base = b.weights(p.Stacks(p.Base))
	}
	for i, f := range b.Funcs {
		b.Funcs[i].Library = f.Library && !b.own[f.Package]
	}
	return b.data
}

func (p *Profile) unit() string {
	if p.Profile.Unit == report.Nanoseconds {
		return string(report.Nanoseconds)
	}
	return cmp.Or(p.Measure.Unit, "samples")
}

type dataBuilder struct {
	data
	funcs, files map[string]int
	frames       map[[3]int]int
	nodes        map[uint64]int // by parent and frame
	byPointer    map[*report.Frame]int
	// own is the packages that count as the application, though they may be dependencies.
	own map[string]bool
	app stack.App

	last      report.Stack
	lastNodes []int
}

// number returns the index of key in a table, to which it first adds value if key is new.
func number[K comparable, V any](index map[K]int, table *[]V, key K, value func() V) int {
	i, ok := index[key]
	if !ok {
		i = len(*table)
		index[key] = i
		*table = append(*table, value())
	}
	return i
}

func (b *dataBuilder) frame(f *report.Frame) int {
	if i, ok := b.byPointer[f]; ok {
		return i
	}
	name := document.FrameName(f)
	frame := [3]int{
		number(b.funcs, &b.Funcs, name, func() function {
			pkg, _ := stack.Split(name)
			if f.Module != "" {
				pkg = f.Module
			}
			// Native frames were asked for, and markers are few: neither is folded away.
			return function{name, shortName(f), pkg, b.app.IsLibrary(f) && f.Module == "" && !strings.HasPrefix(name, "[")}
		}),
		number(b.files, &b.Files, f.File, func() string { return f.File }),
		f.Line,
	}
	b.byPointer[f] = number(b.frames, &b.Frames, frame, func() [3]int { return frame })
	return b.byPointer[f]
}

func (b *dataBuilder) stack(frames report.Stack) (node int) {
	node = -1
	known := len(b.Nodes)
	// Stacks mostly begin alike, and comparing is cheaper than looking up.
	shared := 0
	for shared < min(len(frames), len(b.last)) && frames[shared] == b.last[shared] {
		node = b.lastNodes[shared]
		shared++
	}
	b.last, b.lastNodes = frames, b.lastNodes[:shared]
	for _, f := range frames[shared:] {
		parent, frame := node, b.frame(f)
		node = number(b.nodes, &b.Nodes, uint64(parent+1)<<32|uint64(frame), func() int {
			b.Parents = append(b.Parents, parent)
			return frame
		})
		b.lastNodes = append(b.lastNodes, node)
	}
	if node >= known {
		b.noteApplication(frames)
	}
	return node
}

// noteApplication remembers the package that a verdict would blame for a stack.
func (b *dataBuilder) noteApplication(frames report.Stack) {
	funcOf := func(f *report.Frame) function { return b.Funcs[b.Frames[b.frame(f)][0]] }
	if tip := funcOf(frames[len(frames)-1]); b.own[tip.Package] {
		return
	}
	if i := b.app.Place(frames); i >= 0 {
		b.own[funcOf(frames[i]).Package] = true
	}
}

func (b *dataBuilder) weights(samples []report.Sample) []weight {
	weights := make([]weight, len(samples))
	for i, s := range samples {
		weights[i] = weight{b.stack(s.Stack), s.Value, s.State}
	}
	return weights
}

func (b *dataBuilder) request(r *report.Report) *request {
	intervals := func(list []report.Interval) []interval {
		out := make([]interval, len(list))
		for i, iv := range list {
			out[i] = interval{int64(iv.Start), int64(iv.End), b.stack(iv.Stack), iv.State, iv.Source, iv.Reason, iv.Phase, iv.Alike, iv.Merged}
		}
		return out
	}
	out := &request{int64(r.Duration), int64(r.Threshold), []lane{}, intervals(r.Critical), []phase{}, []call{}}
	for _, l := range r.Lanes {
		out.Lanes = append(out.Lanes, lane{l.Name, l.Role, l.ID, intervals(l.Intervals)})
	}
	for _, p := range r.Phases {
		out.Phases = append(out.Phases, phase{p.Name, int64(p.Start), int64(p.End), p.SpanID})
	}
	for _, c := range r.Calls {
		spans := make([][2]int64, len(c.Spans))
		for i, s := range c.Spans {
			spans[i] = [2]int64{int64(s.Start), int64(s.End)}
		}
		out.Calls = append(out.Calls, call{c.Kind, c.Target, c.What, c.Count, spans})
	}
	return out
}
