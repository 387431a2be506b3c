package middleware

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/header/deadline"
	"github.com/tailprof/tailprof/internal/request"
)

// Deadlines says how to treat the deadlines that callers send.
type Deadlines struct {
	// Min and Max are hard limits on the time that a header can give a request.
	// A value outside them, or one that has run out, counts as the nearer one.
	// The defaults are 100 ms and 10 min. If Min is above Max, Max holds.
	Min, Max time.Duration
	// Enforce also sets the deadline on the request's context, which is then
	// cancelled when it passes. By default it is only observed.
	Enforce bool
}

// WithDeadlineHeaders reads the caller's deadline from grpc-timeout,
// Connect-Timeout-Ms, x-envoy-expected-rq-timeout-ms, request-timeout and
// request-deadline. The earliest counts. A malformed value is ignored and
// counted. Callers can then lower their own request's threshold, down to
// Fraction × Min, so use it where they are trusted or Min is high enough.
func WithDeadlineHeaders(d Deadlines) Option {
	if d.Max <= 0 {
		d.Max = max(10*time.Minute, d.Min)
	}
	if d.Min <= 0 {
		d.Min = 100 * time.Millisecond
	}
	return Option{func(o *options) { o.deadlines = deadlines{Deadlines: d, on: true} }}
}

type deadlines struct {
	Deadlines
	on        bool
	malformed *atomic.Int64
}

// read returns the deadline that the caller sent, or the zero time.
func (d *deadlines) read(h http.Header) time.Time {
	left, found, malformed := deadline.Read(h, time.Now)
	if malformed > 0 && d.malformed != nil {
		d.malformed.Add(int64(malformed))
	}
	if !found {
		return time.Time{}
	}
	return time.Now().Add(min(max(left, d.Min), d.Max))
}

func (d *deadlines) enforce(ctx context.Context, at time.Time) (context.Context, context.CancelFunc) {
	if !d.Enforce || at.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, at)
}

// enforceOnly keeps deadlines enforced where the profiler is off, since the
// service may rely on that.
func (d *deadlines) enforceOnly(next http.Handler) http.Handler {
	if !d.Enforce {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := d.enforce(r.Context(), d.read(r.Header))
		defer cancel()
		inner := r.WithContext(ctx)
		shareTrailers(r, inner)
		defer handBack(r, inner)
		next.ServeHTTP(w, inner)
	})
}

// Transport returns a RoundTripper that tells the next service how much time is
// left: the least of what the context's deadline, the execution context's and
// the outgoing request's own headers leave. It sends request-timeout in
// milliseconds, and on a gRPC or Connect call that protocol's header too. It
// cancels nothing, and leaves trace context to otelhttp. A nil base means
// http.DefaultTransport.
func Transport(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return transport{base}
}

type transport struct{ base http.RoundTripper }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	at, ok := earliestDeadline(r.Context())
	if !ok {
		return t.base.RoundTrip(r)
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
	return t.base.RoundTrip(out)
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

// CloseIdleConnections lets http.Client's method of that name reach the base.
func (t transport) CloseIdleConnections() {
	if closer, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}
