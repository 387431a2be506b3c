package middleware

import (
	"context"
	"net/http"
	"time"

	"github.com/tailprof/tailprof/internal/header/deadline"
	"github.com/tailprof/tailprof/internal/request"
)

// Transport returns a RoundTripper that tells the next service how much time is
// left: the least of what the context's deadline, the execution context's and
// the outgoing request's own headers leave. It sends request-timeout in
// milliseconds, and on a gRPC or Connect call that protocol's header too. It
// cancels nothing, and leaves trace context to otelhttp. It also records the call,
// as [WatchTransport] does. A nil base means http.DefaultTransport.
func Transport(base http.RoundTripper) http.RoundTripper { return transport{watch(base)} }

type transport struct{ watchedTransport }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	at, ok := earliestDeadline(r.Context())
	if !ok {
		return t.watchedTransport.RoundTrip(r)
	}
	left := time.Until(at)
	if own, has, _ := deadline.Read(r.Header, time.Now); has {
		left = min(left, own)
	}
	out := r.Clone(r.Context()) // a RoundTripper must not change its request
	if out.Header == nil {
		out.Header = http.Header{}
	}
	deadline.Write(out, left)
	return t.watchedTransport.RoundTrip(out)
}

func earliestDeadline(ctx context.Context) (time.Time, bool) {
	at, ok := ctx.Deadline()
	if scope := request.ScopeFrom(ctx); scope != nil && !detached(ctx, scope.Context()) {
		if observed, has := scope.Deadline(); has && (!ok || observed.Before(at)) {
			return observed, true
		}
	}
	return at, ok
}

// detached reports whether ctx was cut loose from the request's context, as by
// context.WithoutCancel. The caller does not wait for such work.
func detached(ctx, req context.Context) bool {
	return ctx.Done() == nil && req.Done() != nil || req.Err() != nil && ctx.Err() == nil
}
