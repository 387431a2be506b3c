package request

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/stack"
)

const (
	maxChildren = 5000
	maxCensuses = 24
)

// Sample is one look at a request's goroutines.
type Sample struct {
	// Its Range is how far to each side of At it may stand for.
	evidence.Sample
	At clock.Time
	// Native continues the stack of the goroutine at the same index. It is nil
	// without any, and is named only when a report needs it.
	Native   []nativehook.Stack
	Children []uint64 // the ids of those that are children, where known
	Left     int      // goroutines past the cap
}

func (s *Sample) sawSame(other *Sample) bool {
	return s.Starved == other.Starved && slices.Equal(s.Native, other.Native) && slices.EqualFunc(s.Goroutines, other.Goroutines, func(a, b evidence.Goroutine) bool {
		return a.Count == b.Count && a.Awaits == b.Awaits && Alike(&a, &b)
	})
}

// Alike reports whether two goroutines differ in nothing but their count and the
// lock that they wait for.
func Alike(a, b *evidence.Goroutine) bool {
	return a.State == b.State && a.Reason == b.Reason && a.Role == b.Role && a.Phase == b.Phase && a.ID == b.ID && stack.Compare(a.Stack, b.Stack) == 0
}

// Bag is a request's samples. Each stands for the time that is nearer to it than
// to any other, out to its reach. It has a lock of its own and no tie to its
// request, so a sample that was taken just before the end still arrives.
type Bag struct {
	mu       sync.Mutex
	during   evidence.Range // of the request; it ends at clock.Never while that runs
	samples  []Sample
	size     int // of all samples, in goroutines
	taken    int
	left     int
	thinned  bool
	children map[uint64]struct{}
	censuses []*evidence.Census
}

// Bag returns the request's bag, or nil if it has ended.
func (r *Request) Bag() (bag *Bag) {
	r.update(func() {
		d := r.more()
		if d.bag == nil {
			d.bag = &Bag{during: evidence.Range{From: r.start, To: clock.Never}}
		}
		bag = d.bag
	})
	return bag
}

// Add records a sample, and keeps the bag within room goroutines. It returns how
// often it had to thin the bag for that.
func (b *Bag) Add(s Sample, room int) (thinned int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.At < b.during.From || s.At > b.during.To {
		return 0
	}
	for _, id := range s.Children {
		if b.children == nil {
			b.children = map[uint64]struct{}{}
		}
		if len(b.children) < maxChildren {
			b.children[id] = struct{}{}
		}
	}
	b.taken, b.left, s.From, s.Children = b.taken+1, max(b.left, s.Left), max(s.From, b.during.From), nil
	if n := len(b.samples); n > 0 {
		last := &b.samples[n-1]
		// Halfway, unless only one of the two reaches that far.
		last.To = min(max(last.At+(s.At-last.At)/2, s.From), last.To)
		if s.From = max(s.From, last.To); last.To == s.From && last.sawSame(&s) {
			last.At, last.To = s.At, s.To
			return 0
		}
	}
	b.samples, b.size = append(b.samples, s), b.size+1+len(s.Goroutines)
	for ; b.size > room && len(b.samples) > 2; thinned++ {
		b.thin()
	}
	return thinned
}

// AddCensuses keeps those of some censuses, which are in order, that are news to
// the bag. Past the cap, every other one of the older goes.
func (b *Bag) AddCensuses(recent []*evidence.Census) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range recent {
		if n := len(b.censuses); n > 0 && c.At <= b.censuses[n-1].At {
			continue
		}
		if b.censuses = append(b.censuses, c); len(b.censuses) > maxCensuses {
			for i := maxCensuses - 4; i > 0; i -= 2 {
				b.censuses = slices.Delete(b.censuses, i, i+1)
			}
		}
	}
}

func (b *Bag) close(end clock.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.during.To = end
}

// thin joins the shorter half of the pairs of neighbouring samples. One of a pair
// gets the time of both, by a draw weighted with their lengths, so that every
// stack keeps its expected total. The last sample, which may still grow, is spared.
func (b *Bag) thin() {
	both := func(i int) time.Duration { return b.samples[i].Duration() + b.samples[i+1].Duration() }
	pairs := make([]int, 0, len(b.samples)/2)
	for i := 0; i+2 < len(b.samples); i += 2 {
		pairs = append(pairs, i)
	}
	slices.SortFunc(pairs, func(i, j int) int { return cmp.Compare(both(i), both(j)) })
	for _, i := range pairs[:(len(pairs)+1)/2] {
		first, second := &b.samples[i], &b.samples[i+1]
		joined := evidence.Range{From: first.From, To: first.From + both(i)}
		if rand.N(both(i)+1) > first.Duration() {
			*first, *second = *second, *first
		}
		first.Range, second.From = joined, clock.Never
		b.size -= 1 + len(second.Goroutines)
	}
	b.samples = slices.DeleteFunc(b.samples, func(s Sample) bool { return s.From == clock.Never })
	b.thinned = true
}
