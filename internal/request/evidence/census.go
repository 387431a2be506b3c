package evidence

import (
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// Census is one look at all goroutines of the process, for those that have what
// the requests at risk are waiting for. All of those requests share it.
type Census struct {
	At     clock.Time
	Queues []Queue
}

// Queue returns the queue for a lock, or nil if none of its holders was seen.
func (c *Census) Queue(l Lock) *Queue {
	for i := range c.Queues {
		if c.Queues[i].Lock == l.Itself() {
			return &c.Queues[i]
		}
	}
	return nil
}

// Queue is one lock at one instant.
type Queue struct {
	Lock    Lock
	Waiters map[string]int // requests at risk, by name
	Holders []Occupant
}

// Lock is anything that goroutines hold and wait for, as their stacks show it.
// Its zero value is none.
type Lock struct {
	Kind  LockKind
	Addr  uint64 // of the mutex, channel, pool or transport; 0 if unknown
	Key   string // an HTTP pool's host; otherwise it stands in for a missing Addr, and may fit other locks too
	Units int    // how many can hold it at once; 0 for a mutex, or if unknown
	Read  bool   // it is wanted or held for reading
}

// Itself returns the lock without the way in which it is used.
func (l Lock) Itself() Lock {
	l.Read = false
	return l
}

// LockKind is what sort of thing a Lock is.
type LockKind uint8

// The values of [LockKind].
const (
	MutexLock LockKind = iota + 1
	SemaphoreLock
	ChannelLock
	SQLPool
	HTTPPool
	PgxPool
	RedisPool
	CPUs
)

// Occupant is a goroutine in a queue that holds the lock.
type Occupant struct {
	Goroutine uint64 // 0 in a census from a goroutine profile
	Units     int
	Since     clock.Time // of the first census in a row that had it
	// Sure reports that the address of the lock that it holds is known, and so the same.
	Sure bool
	// Queued marks a writer that holds nothing yet, but behind which new readers wait.
	Queued bool

	Request, RequestID string     // the name and id of the request that it works for, if any
	Ended              clock.Time // when that request ended, leaving the lock held; or 0

	Taken  report.Stack // the calls that led to the lock; nil if unknown
	Stack  report.Stack // what it is doing; nil if unknown
	State  report.State
	Awaits Lock
}
