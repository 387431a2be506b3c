package execctx

import (
	"context"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/ledger"
)

// Resource is a pool, semaphore or lock whose holders are on record, so that the
// report of a request that waits for it can name them. It only records: the
// application does the locking. Its methods are safe for concurrent use, and do
// nothing on nil and on the zero value.
type Resource struct{ ledger *ledger.Resource }

// NewResource returns a resource with this many units, or 0 if that is unknown. Two
// with one name are still two.
func NewResource(name string, units int) *Resource { return &Resource{ledger.New(name, "", units)} }

// Hold records that the request of ctx, or the calling goroutine if there is none,
// holds one unit, and where it took it. release may run on any goroutine, after the
// request has ended, and more than once. A resource keeps at least 1,024 open holds
// and at most 8,192; further ones are counted as dropped.
func (r *Resource) Hold(ctx context.Context) (release func()) {
	if r == nil || r.ledger == nil {
		return func() {}
	}
	return r.ledger.Hold(request.UserOf(ctx)).Release
}

// Await records that the request of ctx waits for a unit. Call done when the wait
// is over, with an error if it gave up, and then Hold if it did not.
func (r *Resource) Await(ctx context.Context) (done func(error)) {
	if r == nil || r.ledger == nil {
		return func(error) {}
	}
	wait := r.ledger.Await(request.UserOf(ctx))
	return func(error) { wait.Done() }
}
