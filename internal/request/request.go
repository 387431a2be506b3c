// Package request holds the requests that are running, and what is known of each.
package request

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
)

// Limits on text that callers control, in bytes.
const (
	MaxName   = 200
	maxPath   = 512
	maxStatus = 64
)

// Kind is where a request came from.
type Kind uint8

// The values of Kind.
const (
	Job Kind = iota
	HTTP
	GRPC
)

// Request is one execution. Its methods are safe for concurrent use.
type Request struct {
	// What End reads comes first, in three cache lines: it often runs on another CPU than Begin.
	registry       *Registry
	links          links
	handler        label.Ref
	start          clock.Time
	method         string
	routeSLAs      RouteSLAs
	threshold      atomic.Int64
	ended, suspect atomic.Bool
	kind           Kind

	mu                       sync.Mutex // for all from here to root
	routeSet, slaSet         bool       // by the handler, which outranks any router
	grouped, skipped, forced bool
	kept                     bool // a copy has its records
	unlinked                 bool // the span was adopted, and has no link to the profile yet
	route                    string
	finder                   RouteFinder // set until the route is known
	group                    string
	end                      clock.Time
	status                   string
	sla                      time.Duration
	wallStart                int64  // in Unix nanoseconds; 0 until needed
	traceparent              string // set until the ids are known
	traceID                  trace.TraceID
	spanID                   trace.SpanID
	span                     trace.Span // nil unless it is the request's own, and recording
	detail                   *detail
	outside                  *outside // nil until the first call or wait

	root   Scope
	id     atomic.Uint64 // 0 until needed
	path   string
	header func(string) string
	outer  *Request // that this one, a job, runs inside of
}

// detail is what few requests need.
type detail struct {
	entry       uintptr // see NoteEntry
	bag         *Bag    // nil until it is sampled
	annotations annotations
	attached    attached
	cancelled   string
}

// more returns the request's detail. The caller holds mu.
func (r *Request) more() *detail {
	if r.detail == nil {
		r.detail = new(detail)
	}
	return r.detail
}

// From returns the request that ctx belongs to, or nil.
func From(ctx context.Context) *Request { return ScopeFrom(ctx).Request() }

// Context returns the context to run the request in.
func (r *Request) Context() context.Context { return r.root.Context() }

// ID returns 16 hex digits.
func (r *Request) ID() string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), r.number()))
}

// number returns the id, which it draws on first use.
func (r *Request) number() uint64 {
	for r.id.Load() == 0 {
		r.id.CompareAndSwap(0, rand.Uint64())
	}
	return r.id.Load()
}

// HasID reports whether the id has been drawn, and is this number. It is cheaper than ID.
func (r *Request) HasID(number uint64) bool { return number != 0 && r.id.Load() == number }

// Registry returns the registry that the request began in.
func (r *Request) Registry() *Registry { return r.registry }

// Kind returns where the request came from.
func (r *Request) Kind() Kind { return r.kind }

// Method returns the method that the request began with.
func (r *Request) Method() string { return r.method }

// Path returns the path as it came, of any length.
func (r *Request) Path() string { return r.path }

// Header returns the function that reads the request's headers, or nil.
func (r *Request) Header() func(string) string { return r.header }

// Goroutine returns the id of the handler's goroutine.
func (r *Request) Goroutine() uint64 { return r.handler.ID }

// Handler returns the handler's goroutine.
func (r *Request) Handler() label.Ref { return r.handler }

// Start returns when the request began.
func (r *Request) Start() clock.Time { return r.start }

// Age returns the time since the request began, whether or not it has ended.
func (r *Request) Age() time.Duration { return clock.Now() - r.start }

// Overdue reports whether the request would be slow if it ended now.
func (r *Request) Overdue() bool { return r.Age() > r.Threshold() }

// Ended reports whether the request is no longer judged. It is safe on nil.
func (r *Request) Ended() bool { return r == nil || r.ended.Load() }

// SetStatus sets the status. The first one stands, unless overrule is set.
func (r *Request) SetStatus(status string, overrule bool) {
	r.update(func() {
		if overrule || r.status == "" {
			r.status = safe.Clip(status, maxStatus)
		}
	})
}

// SetGroup sets the request's group key.
func (r *Request) SetGroup(key string) {
	r.update(func() { r.group, r.grouped = safe.Clip(key, MaxName), true })
}

// SetSLA changes the request's SLA for good. It ignores one that is not positive.
func (r *Request) SetSLA(sla time.Duration) { r.setSLA(sla, true) }

// DefaultSLA is SetSLA for the SLA of a route, which the handler's own outranks.
func (r *Request) DefaultSLA(sla time.Duration) { r.setSLA(sla, false) }

func (r *Request) setSLA(sla time.Duration, final bool) {
	if sla <= 0 {
		return
	}
	r.update(func() {
		if final || !r.slaSet {
			r.sla, r.slaSet = sla, final
			r.judge()
		}
	})
	r.registry.notice(r)
}

// Force has the request captured however fast it is.
func (r *Request) Force() {
	r.update(func() {
		r.forced = true
		r.judge()
	})
	r.registry.notice(r)
}

// Skip stops judging the request, and leaves no trace of it.
func (r *Request) Skip() {
	r.update(func() { r.skipped = true })
	r.End()
}

// update runs change under the lock, unless the request has ended.
func (r *Request) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended.Load() {
		change()
	}
}

// Outcome is what is needed of every request that ends.
type Outcome struct {
	Route         string
	Group         string // the request's name stands for it unless Grouped
	Grouped       bool
	End           clock.Time
	Slow, Skipped bool
	Recorded      bool // it was sampled, or used a resource
}

// Outcome returns how a request that has ended did so.
func (r *Request) Outcome() Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outcome()
}

func (r *Request) outcome() Outcome {
	return Outcome{
		Route: r.knownRoute(), Group: r.group, Grouped: r.grouped, End: r.end,
		Recorded: r.detail != nil && r.detail.bag != nil || r.outside != nil,
		Skipped:  r.skipped, Slow: !r.skipped && r.end-r.start > r.Threshold(),
	}
}

// End stops judging the request and tells the registry's owner. Only the first call counts.
func (r *Request) End() {
	now := max(clock.Now(), r.start+1)
	r.mu.Lock()
	if r.ended.Swap(true) {
		r.mu.Unlock()
		return
	}
	r.end = now
	o := r.outcome()
	hasDetail, hasCalls := r.detail != nil, r.outside != nil
	if hasDetail && r.detail.bag != nil {
		r.detail.bag.close(now)
	}
	r.mu.Unlock()

	if hasCalls {
		r.EndCalls()
	}
	if o.Slow {
		r.Trace()           // which lets go of a header of any length
		if r.kind != GRPC { // which cancels the context itself when the call ends
			r.NoteCancellation()
		}
	}
	// The owner first, so that a look-up finds a slow request at every moment.
	defer r.registry.remove(r)
	r.registry.owner.Ended(r, o)
	if hasDetail || hasCalls || o.Slow {
		r.release()
	}
}

// release lets go of what was recorded, since the host may keep the context for long.
func (r *Request) release() {
	r.mu.Lock()
	if r.detail = nil; r.kept {
		r.outside = nil
	}
	r.mu.Unlock()
	r.DropCalls()
}

// Keep returns a copy of a request that has just ended, to be reported later. It
// holds nothing of the host's. Only Owner.Ended may call it.
func (r *Request) Keep() *Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summary() // which settles the id, the route and the trace ids
	kept := &Request{
		registry: r.registry, handler: r.handler, start: r.start, end: r.end, wallStart: r.wallStart, kind: r.kind,
		// Any of these may be a part of a long text.
		method: strings.Clone(r.method), route: strings.Clone(r.route), path: strings.Clone(safe.Clip(r.path, maxPath)),
		group: strings.Clone(r.group), status: strings.Clone(r.status),
		grouped: r.grouped, forced: r.forced, sla: r.sla, traceID: r.traceID, spanID: r.spanID, detail: r.detail, outside: r.outside,
	}
	r.kept = true
	kept.root.deadline = r.root.deadline
	kept.id.Store(r.id.Load())
	kept.threshold.Store(r.threshold.Load())
	kept.ended.Store(true)
	kept.suspect.Store(r.Suspected())
	if r.detail != nil {
		r.detail.attached.claims, r.detail.attached.threads = nil, nil
		for key, value := range r.detail.annotations.tags {
			r.detail.annotations.tags[strings.Clone(key)] = strings.Clone(value)
		}
	}
	return kept
}

// NoteCancellation notes why the request's context has ended, if it has. The first reason stands.
func (r *Request) NoteCancellation() {
	// The cause is the host's error, whose text may panic.
	_ = safe.Call(func() error {
		if cause := context.Cause(r.Context()); cause != nil {
			text := safe.Clip(cause.Error(), MaxName)
			r.mu.Lock()
			defer r.mu.Unlock()
			if !r.kept {
				r.more().cancelled = cmp.Or(r.more().cancelled, strings.Clone(text))
			}
		}
		return nil
	})
}
