// Package aggregate keeps bounded totals of requests, by group and by route.
package aggregate

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

const (
	maxRoutes = 2000
	// A route needs this many requests before its 99th percentile means anything.
	minHistory = 100
	// Older requests fade once a route has this many.
	maxHistory = 2000
)

// Routes is what is normal for each route. Its zero value is ready.
type Routes struct {
	byKey    sync.Map // routeKey to *Route
	count    atomic.Int64
	byNumber [maxRoutes + 1]atomic.Pointer[Route]
	// A service's caches are cold between requests, where a map costs a microsecond.
	recent [128]atomic.Pointer[Route]
}

type routeKey struct {
	method, route string
	kind          request.Kind
}

// Route is the recent past of the requests with one name.
type Route struct {
	Name      string
	number    uint64 // 0 past the cap
	key       routeKey
	group     atomic.Pointer[Group] // of its last request
	durations [96]atomic.Int64      // of requests that were not slow, four buckets to a doubling

	mu     sync.Mutex
	p99    time.Duration
	p99At  clock.Time
	slow   float64
	slowAt clock.Time
}

// Of returns the route of a request. Past the cap it has no history.
func (rs *Routes) Of(r *request.Request, route string) *Route {
	key := routeKey{r.Method(), route, r.Kind()}
	hash := uint(len(key.method))
	for i := range len(route) {
		hash = 31*hash + uint(route[i])
	}
	slot := &rs.recent[hash%uint(len(rs.recent))]
	found := slot.Load()
	// Field by field, since comparing structs is a call into cold code.
	if found == nil || found.key.route != route || found.key.method != key.method || found.key.kind != key.kind {
		found = rs.lookUp(key)
		slot.Store(found)
	}
	return found
}

func (rs *Routes) lookUp(key routeKey) *Route {
	if known, ok := rs.byKey.Load(key); ok {
		return known.(*Route)
	}
	fresh := &Route{Name: request.Name(key.kind, key.method, key.route), key: key}
	if rs.count.Load() >= maxRoutes {
		return fresh
	}
	if n := rs.count.Add(1); n <= maxRoutes {
		fresh.number = uint64(n)
		rs.byNumber[n].Store(fresh)
	}
	known, _ := rs.byKey.LoadOrStore(key, fresh)
	return known.(*Route)
}

// Note returns one number that stands for the route and an instant.
func (r *Route) Note(at clock.Time) uint64 { return uint64(at/time.Millisecond+1)<<16 | r.number }

// ReadNote undoes Note. The name is empty if it cannot be told.
func (rs *Routes) ReadNote(note uint64) (name string, at clock.Time) {
	if n := note & 0xffff; n <= maxRoutes && rs.byNumber[n].Load() != nil {
		name = rs.byNumber[n].Load().Name
	}
	return name, clock.Time(note>>16) * time.Millisecond
}

// Group returns the group of a request of this route, as Groups.Of does.
func (r *Route) Group(groups *Groups, key string, slow bool) *Group {
	g := r.group.Load()
	if g == nil || g.Key != key || g.retired.Load() {
		g = groups.Of(key, r.key.route != "", slow)
		r.group.Store(g)
	}
	return g
}

const durationUnit = 250 * time.Microsecond

// AddNormal notes a request that was not slow.
func (r *Route) AddNormal(d time.Duration) {
	units := uint64(d/durationUnit) + 4
	shift := bits.Len64(units) - 3
	r.durations[min(4*shift+int(units>>shift)-4, len(r.durations)-1)].Add(1)
}

func upperBound(bucket int) time.Duration {
	return time.Duration((bucket%4+5)<<(bucket/4)-4) * durationUnit
}

// P99 returns the recent 99th percentile of the requests that were not slow, or
// 0 if there have been too few.
func (r *Route) P99(now clock.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.p99At != 0 && now-r.p99At < 100*time.Millisecond {
		return r.p99
	}
	var counts [len(r.durations)]int64
	var total, seen int64
	for i := range counts {
		counts[i] = r.durations[i].Load()
		total += counts[i]
	}
	r.p99, r.p99At = 0, now
	for i, n := range counts {
		if seen += n; r.p99 == 0 && total >= minHistory && seen*100 >= total*99 {
			r.p99 = upperBound(i)
		}
		if total > maxHistory {
			r.durations[i].Add(n*(maxHistory/2)/total - n)
		}
	}
	return r.p99
}

// A route has a stream of slow requests while a count of them, which falls
// steadily, is high. Many that end at once are no stream, so they count once.
const (
	streamBurst = 50 * time.Millisecond
	streamFall  = 2.0 // a second
	streamLeast = 8.0
	streamMost  = 16.0
)

// AddSlow notes a request that was slow.
func (r *Route) AddSlow(now clock.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now-r.slowAt >= streamBurst {
		r.slow, r.slowAt = min(r.recentSlow(now)+1, streamMost), now
	}
}

// InStream reports whether the route has had a steady stream of slow requests lately.
func (r *Route) InStream(now clock.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recentSlow(now) > streamLeast
}

func (r *Route) recentSlow(now clock.Time) float64 {
	return max(r.slow-streamFall*(now-r.slowAt).Seconds(), 0)
}
