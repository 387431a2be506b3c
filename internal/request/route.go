package request

import "github.com/tailprof/tailprof/internal/safe"

// RouteFinder looks a request's route up, on any goroutine.
type RouteFinder interface {
	FindRoute(method, path string) string
}

// knownRoute returns the route, looked up now if that was put off. The caller holds mu.
func (r *Request) knownRoute() string {
	if r.finder != nil {
		r.route, r.finder = safe.Clip(r.finder.FindRoute(r.method, r.path), MaxName), nil
	}
	return r.route
}

// Route returns the request's route, which may be empty. The sampler calls it, so
// a look-up is done outside the lock.
func (r *Request) Route() string {
	r.mu.Lock()
	finder := r.finder
	if finder != nil {
		r.mu.Unlock()
		found := safe.Clip(finder.FindRoute(r.method, r.path), MaxName)
		if r.mu.Lock(); r.finder != nil {
			r.route, r.finder = found, nil
		}
	}
	defer r.mu.Unlock()
	return r.route
}

// Name returns the name that a request with these parts goes by.
func Name(kind Kind, method, route string) string {
	if route == "" {
		route = "(no route)"
	}
	if kind != HTTP {
		return route
	}
	return method + " " + route
}

// Name returns the request's name, which follows its route.
func (r *Request) Name() string { return Name(r.kind, r.method, r.Route()) }

// SetRoute sets the route for good. Routes that a router reports later are ignored.
func (r *Request) SetRoute(route string) { r.setRoute(route, true) }

// RouteFound sets the route that a router reported.
func (r *Request) RouteFound(route string) { r.setRoute(route, false) }

func (r *Request) setRoute(route string, final bool) {
	route = safe.Clip(route, MaxName)
	r.mu.Lock()
	if !r.ended.Load() && (final || !r.routeSet) {
		r.route, r.routeSet, r.finder = route, final, nil
	}
	r.mu.Unlock()
	if r.routeSLAs != nil {
		r.DefaultSLA(r.routeSLAs.For(r.method, r.Route()))
	}
}
