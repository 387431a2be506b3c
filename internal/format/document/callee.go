package document

import (
	"iter"
	"slices"

	"github.com/tailprof/tailprof/report"
)

// Callee is a request of the same trace that served another's call.
type Callee struct {
	report.Summary
	// Via is the call, one of its caller's Calls. It is nil if the call was not recorded.
	Via *report.Call
	// ByTime reports that only its time ties it to its caller, and no id.
	ByTime  bool
	Callees []Callee // slowest first
}

// CalleesOf returns the callees that served one of the Report's Calls or, for nil, none of them.
func (d *Document) CalleesOf(c *report.Call) []Callee {
	return slices.DeleteFunc(slices.Clone(d.Callees), func(callee Callee) bool { return callee.Via != c })
}

// Levels yields each callee with its depth from 0, before its own callees.
func Levels(callees []Callee) iter.Seq2[int, Callee] {
	return func(yield func(int, Callee) bool) {
		for _, c := range callees {
			if !yield(0, c) {
				return
			}
			for depth, below := range Levels(c.Callees) {
				if !yield(depth+1, below) {
					return
				}
			}
		}
	}
}

// SlowCallees returns the chain of callees that each took most of their caller's
// time. Its last is where the request's slowness comes from.
func (d *Document) SlowCallees() (chain []Callee) {
	for callees, whole := d.Callees, d.Report.Duration; len(callees) > 0 && callees[0].Duration >= whole/2; {
		chain = append(chain, callees[0])
		callees, whole = callees[0].Callees, callees[0].Duration
	}
	return chain
}
