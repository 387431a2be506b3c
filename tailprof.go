// Package tailprof answers "why did this request take ten seconds?" from inside
// a Go service. It credits wall-clock time to each request, saves the profiles of
// the slow ones, and serves them under /profiles.
//
// Make a [Profiler] with [New], wrap the service's handler with package
// middleware or middleware/grpcprof, and serve [Profiler.Handler] on a port
// that is not public.
package tailprof

import (
	"context"
	"net/http"
	"time"

	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/web"
)

// Profiler watches requests and keeps the slow ones. It is safe for concurrent
// use. A nil Profiler is one that is switched off.
type Profiler struct{ handle }

type handle = engine.Handle

// New starts a profiler. An invalid field or environment variable is an error
// that names it. With TAILPROF=off in the environment, the profiler does nothing.
func New(config Config) (*Profiler, error) {
	settings, on, err := config.settings()
	if err != nil {
		return nil, err
	}
	if !on {
		return new(Profiler), nil
	}
	e, err := engine.New(settings)
	if err != nil {
		return nil, err
	}
	// A program that ends soon is still to be warned of its config.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	settings.Log.Wait(ctx)
	return &Profiler{engine.NewHandle(e)}, nil
}

// Close stops sampling and saves what is pending, within 5 s. A request that is
// slow and still running is saved as far as it got. Requests may go on passing
// through the middleware, unobserved. Further calls return the same result.
func (p *Profiler) Close() error { return engine.Of(p).Close() }

// Handler serves /profiles: alone, under mux.Handle("/profiles/", ...), under
// chi's Mount, or behind any other prefix. [Config.Authorize] guards it, and its
// own requests are not profiled.
func (p *Profiler) Handler() http.Handler { return engine.Of(p).Handler() }

// Do runs job on the calling goroutine and profiles it as a request. The name
// is its route, so it should say what kind of job this is, not which one. Do
// returns job's error, and lets its panic pass.
func (p *Profiler) Do(ctx context.Context, name string, job func(context.Context) error) error {
	return engine.Of(p).Do(ctx, name, job)
}

// AllowLoopback is a [Config.Authorize] that admits direct loopback clients: the
// peer and the Host header are loopback, and there is no forwarding header.
// Unlike the default, it admits them on the public port too. That is unsafe
// behind a proxy on the same host that adds no such header.
func AllowLoopback(r *http.Request) bool { return web.Loopback(r) }

// AllowSecret returns a [Config.Authorize] that admits clients who know the
// secret: as a bearer token, as the password of basic authentication, or in the
// form that a refused browser is shown. An empty secret admits nobody. Use it
// over TLS or a private network.
func AllowSecret(secret string) func(*http.Request) bool { return web.Secret(secret) }
