// Package budget limits the CPU that all of a profiler's work may take.
package budget

import (
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// Window is how many seconds of budget a bucket holds.
const Window = 5

// Bucket is a token bucket of CPU time. Work is paid for afterwards, so it can
// go into debt, by as much as it holds. It is safe for concurrent use.
type Bucket struct {
	rate float64

	mu     sync.Mutex
	tokens float64 // nanoseconds
	at     clock.Time
	spent  time.Duration
}

// New returns a full bucket that refills at the given number of CPUs.
func New(cpus float64) *Bucket {
	b := &Bucket{rate: cpus, at: clock.Now()}
	b.tokens = float64(b.Capacity())
	return b
}

// Rate returns the refill rate, in CPUs.
func (b *Bucket) Rate() float64 { return b.rate }

// Capacity returns the CPU time that a full bucket holds.
func (b *Bucket) Capacity() time.Duration {
	return time.Duration(b.rate * Window * float64(time.Second))
}

// Spend pays for work that was done, or estimated.
func (b *Bucket) Spend(cpu time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill()
	b.tokens = max(b.tokens-float64(cpu), -float64(b.Capacity()))
	b.spent += cpu
}

// Level returns how full the bucket is: 1 when full, below 0 in debt.
func (b *Bucket) Level() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill()
	return b.tokens / float64(b.Capacity())
}

// Spent returns all that was ever paid.
func (b *Bucket) Spent() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}

func (b *Bucket) refill() {
	now := clock.Now()
	b.tokens = min(b.tokens+b.rate*float64(now-b.at), float64(b.Capacity()))
	b.at = now
}
