package aggregate

import (
	"hash/maphash"
	"slices"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Caps on distinct stacks. All of them come to about 3 MiB.
const (
	minStacksPerSet = 8
	maxStacksPerSet = 1024
	maxStacks       = 6144
)

var otherStacks = report.Stack{{Func: "[other stacks]"}}

// stackSet adds up samples by stack, state and phase.
type stackSet struct {
	seed    maphash.Seed
	index   map[uint64]int // by hash, which at 64 bits is as good as the stack
	samples []report.Sample
	other   int64 // the weight of stacks that found no room
}

// add reports false if the sample's stack is new and there is no room.
func (set *stackSet) add(s report.Sample, room bool) bool {
	if set.index == nil {
		set.seed, set.index = maphash.MakeSeed(), map[uint64]int{}
	}
	var h maphash.Hash
	h.SetSeed(set.seed)
	maphash.WriteComparable(&h, [2]string{string(s.State), s.Phase})
	for _, f := range s.Stack {
		maphash.WriteComparable(&h, *f)
	}
	if i, ok := set.index[h.Sum64()]; ok {
		set.samples[i].Value += s.Value
		return true
	}
	if !room {
		set.other += s.Value
		return false
	}
	set.index[h.Sum64()] = len(set.samples)
	set.samples = append(set.samples, s)
	return true
}

// explain returns samples that add up to total: by scaling them, or else by
// giving the rest to [unobserved].
func (set *stackSet) explain(total int64, group string, scale bool) []report.Sample {
	p := report.Profile{Samples: append(slices.Clone(set.samples), report.Sample{Stack: otherStacks, Value: set.other})}
	weight := p.Total()
	if scale && weight > 0 {
		for i := range p.Samples {
			p.Samples[i].Value = int64(float64(p.Samples[i].Value) / float64(weight) * float64(total))
		}
		p.Samples[0].Value = max(p.Samples[0].Value+total-p.Total(), 0) // rounding
	} else if total > weight {
		p.Samples = append(p.Samples, report.Sample{Stack: stack.UnobservedStack, State: report.Unobserved, Value: total - weight})
	}
	for i := range p.Samples {
		p.Samples[i].Group = group
	}
	return p.Samples
}
