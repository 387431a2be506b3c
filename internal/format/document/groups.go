package document

import (
	"errors"
	"slices"

	"github.com/tailprof/tailprof/report"
)

// ErrComparison is returned for a document with a Base by a format that cannot
// hold one.
var ErrComparison = errors.New("cannot hold a comparison of two profiles; use pprof, folded, svg, html, text, json or speedscope")

// Stacks returns the samples of p, which is d's Profile or Base, for a format
// that knows only stacks: under their groups if d.ByGroup is set, and each with
// at least one frame.
func (d *Document) Stacks(p *report.Profile) []report.Sample {
	if p == nil {
		return nil
	}
	samples := slices.Clone(p.Samples)
	roots := map[string]report.Stack{}
	for i, s := range samples {
		if len(s.Stack) == 0 {
			samples[i].Stack = report.Stack{{Func: report.UnobservedFrame}}
		}
		if d.ByGroup && s.Group != "" {
			if roots[s.Group] == nil {
				roots[s.Group] = report.Stack{{Func: s.Group}}
			}
			samples[i].Stack = slices.Concat(roots[s.Group], samples[i].Stack)
		}
	}
	return samples
}
