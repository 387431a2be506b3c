package census

import (
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
)

// Most goroutines of a large process are parked at a few places, and hold nothing.
// At some microseconds each, reading them all would stall the sampler and take its budget.

const (
	// Once so many goroutines of one shape have held nothing, the rest are unlikely to.
	enoughAlike = 32
	// Of all such, a census reads so many, and leaves the others for the next.
	maxAlikeReads = 256
)

// known is what a goroutine held when it was last read, which stands until it runs.
type known struct {
	stamp uint64
	held  []hold
	alike bool // it has not been read, since it looked like many that held nothing
}

// idlers is what one census has learned of the goroutines that hold nothing.
type idlers struct {
	empty      map[snapshot.Shape]int
	alikeReads int
}

// needsReading reports whether this census is to read a goroutine. If not, k is all that is known of it.
func (s *idlers) needsReading(k *known, ref label.Ref, stamp uint64) bool {
	switch {
	case stamp == 0:
		return true
	case stamp != k.stamp:
		if s.empty[snapshot.ShapeOf(ref)] < enoughAlike {
			return true
		}
		*k = known{stamp: stamp, alike: true}
	case !k.alike:
		return false
	}
	s.alikeReads++
	return s.alikeReads <= maxAlikeReads
}
