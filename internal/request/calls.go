package request

import (
	"cmp"
	"context"

	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/ledger"
)

// outside is a request's calls, and its waits for resources.
type outside = ledger.User

// BeginCall records a call of the request of ctx, if there is one.
func BeginCall(ctx context.Context, spec calls.Spec) calls.Call {
	if r := From(ctx); !r.Ended() {
		return r.User().Calls.Begin(spec)
	}
	return calls.Call{}
}

// UserOf returns who holds or awaits a resource with ctx: its request, or else the
// one that the calling goroutine is the handler of, as with sql.DB.Query. It is
// nil if there is neither.
func UserOf(ctx context.Context) *ledger.User {
	r := From(ctx)
	if r == nil {
		r = handledHere()
	}
	return r.User()
}

// User returns the request as the ledgers know it. It is safe on nil.
func (r *Request) User() *ledger.User {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	u, late := r.outside, false
	if u == nil {
		u, late = new(outside), r.Ended()
		u.Init((*identified)(r), r.registry.droppedCalls, r.registry.droppedWaits)
		r.outside = u
	}
	r.mu.Unlock()
	if late {
		u.Close((*identified)(r).Identity())
	}
	return u
}

// used returns the request's record, or nil if it has made no call, hold or wait.
func (r *Request) used() *ledger.User {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outside
}

type identified Request

func (i *identified) Identity() ledger.Identity {
	r := (*Request)(i)
	r.mu.Lock()
	defer r.mu.Unlock()
	id := ledger.Identity{Route: cmp.Or(r.knownRoute(), Name(Job, "", "")), ID: r.number(), Ended: r.end}
	if r.kind == HTTP {
		id.Method = r.method
	}
	return id
}

// EndCalls closes the record of a request that has ended, so that no hold keeps
// the request alive. The caller does not hold mu.
func (r *Request) EndCalls() {
	if u := r.used(); u != nil {
		u.Close((*identified)(r).Identity())
	}
}

// DropCalls lets go of the calls and waits of a request that is saved, or was fast.
func (r *Request) DropCalls() {
	if u := r.used(); u != nil {
		u.Forget()
	}
}

// Calls returns the request's calls so far.
func (r *Request) Calls() []evidence.Call { return r.calls(nil) }

// QuickCalls is Calls for the request's own goroutine. It lexes at most 4 KiB of
// statements that it has not met before, and sums the rest as calls.Other.
func (r *Request) QuickCalls() []evidence.Call { return r.calls(new(4 << 10)) }

func (r *Request) calls(budget *int) []evidence.Call {
	if u := r.used(); u != nil {
		return u.Calls.Report(r.start, budget)
	}
	return nil
}

// SawPoolWait tells that a sample showed the request waiting in database/sql for a
// connection, for the time that the sample stands for. goroutine, and pool, which is
// the address of the sql.DB, are 0 if unknown.
// ResourceWaits then has the wait, if its pool can be told.
func (r *Request) SawPoolWait(during evidence.Range, goroutine, pool uint64) {
	if resource, wrapped := ledger.PoolAt(pool); wrapped {
		r.User().SawPoolWait(resource, during, goroutine)
	}
}

// ResourceWaits returns the request's waits for resources so far.
func (r *Request) ResourceWaits() []evidence.ResourceWait {
	if u := r.used(); u != nil {
		return u.Waits(r.start)
	}
	return nil
}

// MainWait returns the resource that the request has mostly waited for, if any, without its holders.
func (r *Request) MainWait() []evidence.ResourceWait {
	if u := r.used(); u != nil {
		return u.MainWait(r.start)
	}
	return nil
}
