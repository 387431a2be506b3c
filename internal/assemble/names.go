package assemble

import (
	"slices"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// NameChildren calls each child's lane by the application's function, where a
// helper such as WaitGroup.Go or errgroup began the goroutine. It comes last,
// since ticks and timeline are matched by the function that a goroutine began in.
func NameChildren(rep *report.Report) {
	for i := range rep.Lanes {
		lane := &rep.Lanes[i]
		if lane.Role != report.Child {
			continue
		}
		for _, iv := range lane.Intervals {
			own := slices.IndexFunc(iv.Stack, func(f *report.Frame) bool { return !stack.IsLibrary(f) })
			if own >= 0 && iv.Stack[0].Func != report.TruncatedFrame {
				lane.Name = iv.Stack[own].Func
				break
			}
		}
	}
}
