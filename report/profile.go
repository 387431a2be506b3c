package report

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"
)

// Unit is what a profile's values measure.
type Unit string

// The values of [Unit].
const (
	Nanoseconds Unit = "nanoseconds"
	Count       Unit = "count" // samples whose interval is not known
)

// Profile is a set of weighted stacks.
type Profile struct {
	Unit     Unit
	Start    time.Time     // zero if unknown
	Duration time.Duration // of the observation, which need not be the total
	Samples  []Sample
}

// Sample is the weight of one stack. Its other fields may be empty.
type Sample struct {
	Stack Stack
	State State
	Group string
	Phase string
	Value int64
}

// Total returns the sum of the samples' values.
func (p *Profile) Total() int64 {
	var total int64
	for _, s := range p.Samples {
		total += s.Value
	}
	return total
}

// Compact adds up samples that differ only in value, drops those that come to
// zero, and puts the heaviest first.
func (p *Profile) Compact() {
	type identity struct {
		stack, group, phase string
		state               State
	}
	var (
		byPointer = map[*Frame]uint32{}
		byValue   = map[Frame]uint32{}
		seen      = map[identity]int{}
		merged    []Sample
		stack     []byte
	)
	for _, s := range p.Samples {
		stack = stack[:0]
		for _, f := range s.Stack {
			id, ok := byPointer[f]
			if !ok {
				if id, ok = byValue[*f]; !ok {
					id = uint32(len(byValue))
					byValue[*f] = id
				}
				byPointer[f] = id
			}
			stack = binary.LittleEndian.AppendUint32(stack, id)
		}
		key := identity{string(stack), s.Group, s.Phase, s.State}
		if i, ok := seen[key]; ok {
			merged[i].Value += s.Value
			continue
		}
		seen[key] = len(merged)
		merged = append(merged, s)
	}
	merged = slices.DeleteFunc(merged, func(s Sample) bool { return s.Value == 0 })
	slices.SortStableFunc(merged, func(a, b Sample) int { return cmp.Compare(b.Value, a.Value) })
	p.Samples = merged
}
