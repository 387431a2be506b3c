package sqlprof

import (
	"cmp"
	"database/sql"
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

const (
	readDelay = time.Second           // from a use of the pool to a reading
	minAge    = 20 * time.Millisecond // a younger reading is not repeated
	patience  = 200 * time.Millisecond
)

// poolStats follows a pool's limit and its count of waits. DB.Stats takes a lock that
// database/sql may hold while it calls the driver, so it has a goroutine of its own.
type poolStats struct {
	db    *sql.DB
	due   atomic.Bool
	taken atomic.Int64 // connections that are out of the pool
	ample atomic.Int64 // with no more than this many taken, nobody waits; 0 if in doubt

	mu      sync.Mutex
	reading chan struct{} // closed when the reading under way is done; nil if none is
	began   clock.Time    // the last reading
	limit   int
	waits   int64
	changed clock.Time // when waits was first seen at its value
}

// noteTaken counts a connection as taken, and keeps the readings fresh while the pool is in use.
func (s *poolStats) noteTaken() {
	s.taken.Add(1)
	if !s.due.Load() && s.due.CompareAndSwap(false, true) {
		time.AfterFunc(readDelay, func() {
			s.due.Store(false)
			s.refresh()
		})
	}
}

// noteGivenBack undoes noteTaken, and reports whether the pool had connections to spare.
func (s *poolStats) noteGivenBack() (spare bool) { return s.taken.Add(-1) < s.ample.Load() }

// refresh begins a reading if one is needed, and waits a while for it.
func (s *poolStats) refresh() {
	s.mu.Lock()
	if now := clock.Now(); s.reading == nil && (s.began == 0 || now-s.began > minAge) {
		s.reading, s.began = make(chan struct{}), now
		go s.read()
	}
	reading, left := s.reading, s.began+patience-clock.Now()
	s.mu.Unlock()
	if reading != nil && left > 0 {
		select {
		case <-reading:
		case <-time.After(left):
		}
	}
}

func (s *poolStats) read() {
	stats := s.db.Stats()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limit = stats.MaxOpenConnections; s.waits != stats.WaitCount {
		s.waits, s.changed = stats.WaitCount, clock.Now()
	}
	// A connection is known to be taken only once it is used, so the count can be low:
	// half the limit leaves room for that, unless the pool has had waiters.
	if s.ample.Store(0); s.waits == 0 || clock.Now()-s.changed > time.Minute {
		s.ample.Store(int64(cmp.Or(s.limit, math.MaxInt) / 2))
	}
	close(s.reading)
	s.reading = nil
}

// Address implements ledger.Pool.
func (s *poolStats) Address() uint64 { return uint64(reflect.ValueOf(s.db).Pointer()) }

// State implements ledger.Pool.
func (s *poolStats) State(since clock.Time) (units int, waited, fresh bool) {
	s.refresh()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limit, s.changed > since, s.reading == nil || clock.Now()-s.began < patience
}
