package middleware

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/header/deadline"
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
