package native

import (
	"context"
	"maps"
	"sync"
	"weak"

	"github.com/tailprof/tailprof/internal/request"
)

// Handle stands for a request in C code, which passes it to tailprof_attach of
// the header tailprof.h in this package's folder.
//
// It is a number, not a pointer. It needs no release and is never reused, so C
// code may keep it: once the request has ended, attaching to it does nothing.
type Handle uint64

// HandleOf returns the handle of the request in ctx, or 0, which stands for none.
func HandleOf(ctx context.Context) Handle { return handles.of(request.From(ctx)) }

var handles registry

// registry is what C code refers to. Running requests and their threads bound
// it: it is swept whenever it has doubled, and keeps no request alive until then.
type registry struct {
	mu        sync.Mutex
	last      Handle
	requests  map[Handle]weakRequest
	byRequest map[weakRequest]Handle
	threads   map[int]attachment
	sweepAt   int
}

type weakRequest = weak.Pointer[request.Request]

type attachment struct {
	handle Handle
	detach func()
}

func (r *registry) of(req *request.Request) Handle {
	if req.Ended() {
		return 0
	}
	ref := weak.Make(req)
	r.mu.Lock()
	defer r.mu.Unlock()
	if handle, ok := r.byRequest[ref]; ok {
		return handle
	}
	if r.requests == nil {
		r.requests, r.byRequest, r.threads = map[Handle]weakRequest{}, map[weakRequest]Handle{}, map[int]attachment{}
	}
	if len(r.requests) >= r.sweepAt {
		r.sweep()
	}
	r.last++
	r.requests[r.last], r.byRequest[ref] = ref, r.last
	return r.last
}

func (r *registry) sweep() {
	for ref, handle := range r.byRequest {
		if ref.Value().Ended() {
			delete(r.byRequest, ref)
			delete(r.requests, handle)
		}
	}
	maps.DeleteFunc(r.threads, func(_ int, a attachment) bool { return r.requests[a.handle].Value() == nil })
	r.sweepAt = 2*len(r.requests) + 8
}

// move detaches a thread from its request, and reports whether it attached it
// to that of the handle. Only the thread itself calls it.
func (r *registry) move(thread int, to Handle) bool {
	r.mu.Lock()
	former, req := r.threads[thread], r.requests[to].Value()
	delete(r.threads, thread)
	r.mu.Unlock()
	if former.detach != nil {
		former.detach()
	}
	if req.Ended() {
		return false
	}
	detach, err := attach(req, thread)
	if err != nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.threads[thread] = attachment{to, detach}
	return true
}
