package flight

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

// A trace has no labels. So each generation keeps which request each goroutine worked for.

const (
	inboxSize = 4096
	maxOwners = 8192 // of finished requests, between two drains
	// A shorter request cannot have held anything for long.
	minHolder = 5 * time.Millisecond
)

func ownersOf(r *request.Request, end clock.Time) []evidence.Owner {
	owner := evidence.Owner{Goroutine: r.Goroutine(), Range: evidence.Range{From: r.Start(), To: end}, ID: r.ID(), Name: r.Name()}
	owners := []evidence.Owner{owner}
	for _, a := range r.Attachments() {
		owner.Goroutine, owner.From, owner.To = a.Goroutine, a.From, min(a.To, end)
		owners = append(owners, owner)
	}
	return owners
}

// Finished remembers which goroutines worked for a request, so that it can be
// named if one of them held up another. It never blocks.
func (r *Recorder) Finished(req *request.Request, end clock.Time) {
	if end-req.Start() < minHolder || r.RecordingSince() == 0 {
		return
	}
	select {
	case r.inbox <- ownersOf(req, end):
	default:
		r.figures.droppedOwners.Add(1)
	}
}

// collect empties the inbox. Past the cap, the shorter half goes.
func (r *recording) collect() {
	for range len(r.inbox) {
		r.finished = append(r.finished, <-r.inbox...)
	}
	if len(r.finished) > maxOwners {
		slices.SortFunc(r.finished, func(a, b evidence.Owner) int { return cmp.Compare(b.Duration(), a.Duration()) })
		r.figures.droppedOwners.Add(int64(len(r.finished) - maxOwners/2))
		r.finished = r.finished[:maxOwners/2]
	}
}

// takeOwners returns the requests that have run since the last call.
func (r *recording) takeOwners() (owners []evidence.Owner) {
	for _, req := range r.cfg.Running() {
		owners = append(owners, ownersOf(req, clock.Now())...)
	}
	r.collect() // after the running, so that none slips between the two
	owners, r.finished = append(owners, r.finished...), nil
	slices.SortFunc(owners, func(a, b evidence.Owner) int { return cmp.Compare(a.Goroutine, b.Goroutine) })
	return owners
}
