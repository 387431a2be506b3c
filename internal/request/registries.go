package request

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/ledger"
	"github.com/tailprof/tailprof/internal/stats"
)

// registries is those of the process, newest first. A wrapper has no profiler, and
// needs them where a context has no request.
var registries struct {
	sync.Mutex // for writers
	list       atomic.Pointer[[]enrolled]
}

type enrolled struct {
	registry weak.Pointer[Registry]
	stats    weak.Pointer[stats.Set] // whose figures may refer to the registry
}

// enroll makes a new registry known to the wrappers, and adds their figures to set.
func (g *Registry) enroll(set *stats.Set) {
	before := ledger.Dropped.Load()
	set.Total("dropped_holds", "Holds of a resource that its ledger had no room for, or forgot within a minute.",
		func() float64 { return float64(ledger.Dropped.Load() - before) })
	g.droppedCalls = set.Counter("dropped_call_details", "Calls past a request's caps, which count in its totals only.")
	g.droppedWaits = set.Counter("dropped_waits", "Waits for a resource past a request's cap.")
	list := []enrolled{{weak.Make(g), weak.Make(set)}}
	registries.Lock()
	defer registries.Unlock()
	list = slices.DeleteFunc(append(list, allRegistries()...), func(e enrolled) bool { return e.registry.Value() == nil })
	registries.list.Store(&list)
}

// SetSource records the state of a wrapper's source in the status of every profiler.
func SetSource(name string, on bool, why string) {
	for _, e := range allRegistries() {
		if set := e.stats.Value(); set != nil {
			set.SetSource(name, on, why)
		}
	}
}

func allRegistries() []enrolled {
	if list := registries.list.Load(); list != nil {
		return *list
	}
	return nil
}

// handledHere returns the innermost request whose handler is the calling goroutine, or nil.
func handledHere() *Request {
	id := label.GoroutineID()
	for _, e := range allRegistries() {
		if g := e.registry.Value(); g != nil {
			if r := g.handledBy(id); r != nil {
				return r
			}
		}
	}
	return nil
}

func (g *Registry) handledBy(goroutine uint64) *Request {
	s := &g.shards[goroutine%uint64(len(g.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.first
	for r != nil && r.Goroutine() != goroutine {
		r = r.links.next
	}
	return r
}
