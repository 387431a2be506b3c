package history

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// Segment is one decoded generation. It never changes.
type Segment struct {
	start  clock.Time
	stacks []report.Stack // the first is nil

	// The steps of goroutine ids[i] are steps[first[i]:first[i+1]], in order.
	ids   []uint64
	first []uint32
	steps []step

	births    []Birth // by Goroutine
	byParent  []int32 // indexes into births, by Parent
	samples   []sample
	handovers []handover // in order

	cycles  []clock.Time // when collections began
	pauses  []Range      // the world stopped for the collector
	assists []Range
	delayed []clock.Time // when goroutines got a CPU, in order
	delays  []delay      // the same, longest first
}

// step is the beginning of a span, which ends where the next step begins. It
// holds no pointer, so that the collector need not look at it.
type step struct {
	at          clock.Time
	waker       uint64
	stack, wake uint32
	owner       uint32 // while decoding
	state       State
	reason      Reason
	carried     bool // it continues the last step of the generation before
}

type sample struct {
	goroutine uint64
	at        clock.Time
	stack     uint32
}

// handover is an unlock that woke a goroutine.
type handover struct {
	at    clock.Time
	woken uint64
}

type delay struct {
	at     clock.Time
	length time.Duration
}

// Size returns the memory that the segment holds, in bytes.
func (s *Segment) Size() int64 {
	size := sizeOf(s.stacks) + sizeOf(s.ids) + sizeOf(s.first) + sizeOf(s.steps) + sizeOf(s.births) + sizeOf(s.byParent) +
		sizeOf(s.samples) + sizeOf(s.handovers) + sizeOf(s.cycles) + sizeOf(s.pauses) + sizeOf(s.assists) + sizeOf(s.delayed) + sizeOf(s.delays)
	for _, stack := range s.stacks {
		size += sizeOf(stack) // usually shared, but not for ever
	}
	return size
}

func sizeOf[E any](s []E) int64 {
	var e E
	return int64(cap(s)) * int64(unsafe.Sizeof(e))
}

func (s *Segment) stepsOf(goroutine uint64) []step {
	i, ok := slices.BinarySearch(s.ids, goroutine)
	if !ok {
		return nil
	}
	return s.steps[s.first[i]:s.first[i+1]]
}

func (s *Segment) birthOf(goroutine uint64) (Birth, bool) {
	i, ok := slices.BinarySearchFunc(s.births, goroutine, func(b Birth, g uint64) int { return cmp.Compare(b.Goroutine, g) })
	if !ok {
		return Birth{}, false
	}
	return s.births[i], true
}
