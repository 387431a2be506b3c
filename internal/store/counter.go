package store

import (
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

// Counter is a local store's count of the slow requests that it has no report of.
// It is not safe for concurrent use.
type Counter struct {
	unsaved.Counter
	dropped *atomic.Int64
}

// NewCounter returns the counter of a store that holds at most maxBytes.
func NewCounter(maxBytes int64, set *stats.Set) *Counter {
	c := &Counter{dropped: set.Counter("dropped_counts", "Slow requests that are missing from their incident's count, since the store kept failing.")}
	c.MaxBytes = int(min(maxBytes/16, unsaved.MaxFileSize))
	return c
}

// AddCounts counts requests that were never saved.
func (c *Counter) AddCounts(counts []incident.Count) {
	for _, count := range counts {
		c.AddRecord(count.Record())
	}
}

// AddRecord counts a request that is evicted, so that its incident does not shrink.
func (c *Counter) AddRecord(r incident.Record) { c.dropped.Add(int64(c.Add(r, time.Now()))) }
