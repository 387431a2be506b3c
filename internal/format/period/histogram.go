package period

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

// The buckets are stored, and must not change. Each doubling of the duration has
// eight of equal width, so the middle of a bucket is within 6.25% of all in it.
const (
	unitBits = 4 // the narrowest bucket is 16 ns wide
	stepBits = 3
	steps    = 1 << stepBits

	// Buckets is the number of buckets. The last takes all from 18 hours on.
	Buckets = 40 * steps
)

// Bucket returns the bucket of a duration.
func Bucket(d time.Duration) int {
	units := uint64(max(d, 0)) >> unitBits
	shift := max(bits.Len64(units)-stepBits-1, 0)
	return min(shift*steps+int(units>>shift), Buckets-1)
}

func middle(bucket int) time.Duration {
	shift := max(bucket/steps-1, 0)
	return time.Duration(2*(bucket-shift*steps)+1) << (shift + unitBits - 1)
}

// Histogram counts durations. The zero value is empty.
type Histogram struct {
	First  int // the bucket of Counts[0]
	Counts []int64
}

// Add counts n more durations in a [Bucket].
func (h *Histogram) Add(bucket int, n int64) {
	switch {
	case n == 0:
		return
	case len(h.Counts) == 0:
		h.First = bucket
	case bucket < h.First:
		h.First, h.Counts = bucket, slices.Concat(make([]int64, h.First-bucket), h.Counts)
	}
	for bucket >= h.First+len(h.Counts) {
		h.Counts = append(h.Counts, 0)
	}
	h.Counts[bucket-h.First] += n
}

func (h *Histogram) merge(other Histogram) {
	for i, n := range other.Counts {
		h.Add(other.First+i, n)
	}
}

// Quantile returns the duration that the share q of all does not exceed, or false
// if the histogram is empty.
func (h *Histogram) Quantile(q float64) (time.Duration, bool) {
	var total int64
	for _, n := range h.Counts {
		total += n
	}
	rank := max(int64(math.Ceil(q*float64(total))), 1)
	for i, n := range h.Counts {
		if rank -= n; rank <= 0 {
			return middle(h.First + i), true
		}
	}
	return 0, false
}
