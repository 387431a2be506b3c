package store

import (
	"sync/atomic"

	"github.com/tailprof/tailprof/internal/stats"
)

// Outbox is the part of a [Spool] that all local stores share.
type Outbox struct {
	set     *stats.Set
	saved   chan struct{}
	claimed atomic.Bool
	backlog func() int
}

// NewOutbox returns an outbox. Backlog counts the finished files that await upload.
func NewOutbox(set *stats.Set, backlog func() int) *Outbox {
	return &Outbox{set: set, saved: make(chan struct{}, 1), backlog: backlog}
}

// ClaimSpool implements [Spool].
func (o *Outbox) ClaimSpool() (saved <-chan struct{}, ok bool) {
	if o.claimed.Swap(true) {
		return nil, false
	}
	o.set.Gauge("upload_backlog", "Captures and periods that await upload.", func() float64 { return float64(o.backlog()) })
	o.Lost(0)
	return o.saved, true
}

// Signal wakes the uploader, if there is one.
func (o *Outbox) Signal() {
	select {
	case o.saved <- struct{}{}:
	default:
	}
}

// Lost counts files that went without being uploaded, if anyone meant to.
func (o *Outbox) Lost(n int) {
	if o.claimed.Load() {
		o.set.Counter("dropped_uploads", "Captures and periods that left the local store before they were uploaded.").Add(int64(n))
	}
}
