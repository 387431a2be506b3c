package request

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stats"
)

// Config is what a registry needs of its owner.
type Config struct {
	Rules  Rules
	Marker *label.Marker
	Stats  *stats.Set
	Owner  Owner
}

// Owner is told once of each request's end, on the goroutine that ends it.
type Owner interface{ Ended(*Request, Outcome) }

// Registry is the set of running requests. It is sharded, so that no lock is
// shared by all of them.
type Registry struct {
	// What every request reads comes first, and shares a cache line.
	marker    *label.Marker
	owner     Owner
	rules     Rules
	threshold time.Duration // of a request with the SLA of the rules and no deadline
	alarm     atomic.Int64  // a request that can be at risk younger than this rings the bell

	shards [64]shard
	bell   chan struct{}

	droppedAnnotations, droppedLogs, droppedAttachments *atomic.Int64
	droppedCalls, droppedWaits                          *atomic.Int64
}

type shard struct {
	mu    sync.Mutex
	first *Request
	_     [48]byte // a cache line to each shard
}

type links struct{ prev, next *Request }

// NewRegistry returns an empty registry.
func NewRegistry(config Config) *Registry {
	set := config.Stats
	g := &Registry{
		marker: config.Marker, owner: config.Owner, rules: config.Rules, threshold: never,
		bell:               make(chan struct{}, 1),
		droppedAnnotations: set.Counter("dropped_annotations", "Tags, phases and spans past a request's cap."),
		droppedLogs:        set.Counter("dropped_log_records", "A request's log records that later ones pushed out."),
		droppedAttachments: set.Counter("dropped_attachments", "Attached goroutines and threads past a request's cap."),
	}
	if g.rules.SLA > 0 {
		g.threshold = g.rules.share(g.rules.SLA)
	}
	g.alarm.Store(int64(clock.Never))
	g.enroll(set)
	return g
}

// Spec describes a request that begins.
type Spec struct {
	Kind                Kind
	Method, Route, Path string
	Finder              RouteFinder // in place of Route, where it is seldom needed before the end
	RouteSLAs           RouteSLAs   // for a route without one, the registry's SLA holds
	Deadline            time.Time   // that the caller sent; the context's counts too
	Traceparent         string      // counts where the context has no span
	Header              func(string) string
}

// Begin registers a request whose handler is the calling goroutine. Caches are
// cold between a service's requests, so what few of them need is left for later.
func (g *Registry) Begin(ctx context.Context, spec *Spec) *Request {
	r := new(Request)
	r.registry, r.handler, r.start, r.sla = g, g.marker.Self(), clock.Now(), g.rules.SLA
	r.kind, r.method, r.path, r.header = spec.Kind, spec.Method, spec.Path, spec.Header
	r.finder, r.routeSLAs, r.traceparent = spec.Finder, spec.RouteSLAs, spec.Traceparent
	r.root.request, r.root.mark, r.root.deadline = r, g.marker.Mark(ctx), earlier(ctx, spec.Deadline)
	if spec.Route != "" {
		r.route = safe.Clip(spec.Route, MaxName)
	}
	if r.routeSLAs == nil && r.root.deadline.IsZero() {
		r.threshold.Store(int64(g.threshold))
	} else {
		if sla := r.routeSLAs.For(r.method, r.route); sla > 0 {
			r.sla = sla
		}
		r.judge()
	}
	r.takeSpan(ctx)
	if spec.Kind == Job {
		r.nest(From(ctx))
	}

	s := g.shardOf(r)
	s.mu.Lock()
	if r.links.next = s.first; s.first != nil {
		s.first.links.prev = r
	}
	s.first = r
	s.mu.Unlock()
	g.notice(r)
	return r
}

// nest notes the request, if any, that a job runs inside of.
func (r *Request) nest(outer *Request) {
	if outer.Ended() || outer.registry != r.registry {
		return
	}
	r.outer = outer
	traceID, spanID := outer.Trace()
	if spanID == r.spanID {
		r.span = nil // that span is to link to the outer request
	}
	if !r.traceID.IsValid() {
		r.traceID, r.spanID = traceID, spanID
	}
}

// earlier returns the earlier of ctx's deadline and t. Zero is none.
func earlier(ctx context.Context, t time.Time) time.Time {
	if d, ok := ctx.Deadline(); ok && (t.IsZero() || d.Before(t)) {
		return d
	}
	return t
}

func (g *Registry) shardOf(r *Request) *shard { return &g.shards[r.handler.ID%uint64(len(g.shards))] }

func (g *Registry) remove(r *Request) {
	s := g.shardOf(r)
	s.mu.Lock()
	prev, next := r.links.prev, r.links.next
	if prev != nil {
		prev.links.next = next
	} else {
		s.first = next
	}
	if next != nil {
		next.links.prev = prev
	}
	r.links = links{}
	s.mu.Unlock()
}

// Running appends the registered requests to list, in no order. One that is
// just ending may be among them.
func (g *Registry) Running(list []*Request) []*Request {
	for i := range g.shards {
		s := &g.shards[i]
		s.mu.Lock()
		for r := s.first; r != nil; r = r.links.next {
			list = append(list, r)
		}
		s.mu.Unlock()
	}
	return list
}

// SetAlarm asks for the bell when a request can be at risk before this age.
func (g *Registry) SetAlarm(age time.Duration) { g.alarm.Store(int64(age)) }

// Bell is rung as SetAlarm asked.
func (g *Registry) Bell() <-chan struct{} { return g.bell }

func (g *Registry) notice(r *Request) {
	alarm := g.alarm.Load()
	if int64(Suspicion(r.Threshold())) < alarm && g.alarm.CompareAndSwap(alarm, 0) {
		select {
		case g.bell <- struct{}{}:
		default:
		}
	}
}
