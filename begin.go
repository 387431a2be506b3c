package tailprof

import (
	"context"

	"github.com/tailprof/tailprof/internal/engine"
)

// Request describes a request for [Profiler.Begin]. Every field may be left out.
// The strings are copied, so they may point into a server's buffers.
type Request struct {
	// Method, such as "GET", goes before the route in the request's name. Leave it
	// empty for a protocol that has none. One that HTTP lacks counts as "OTHER".
	Method string
	// Route is a pattern such as "/orders/:id" or a procedure's name, never a raw
	// path. execctx's SetRoute can give it later.
	Route string
	// Path is stored with the profile. Leave the query string out.
	Path string
	// Header returns a header's value, for traceparent and Config.GroupBy. It is
	// called only from Begin and end.
	Header func(name string) string
}

// Begin starts a request on the calling goroutine, for a server that is not
// net/http. Handle it on that goroutine, with the returned context, whose
// deadline counts. Goroutines that it starts meanwhile count for the request.
//
// Call end when the request is over, also after a panic, or it is listed as hung
// for good. Only the first call counts. Make it on the same goroutine: from
// another, it cannot give this one its pprof labels back.
func (p *Profiler) Begin(ctx context.Context, r Request) (_ context.Context, end func(status string)) {
	return engine.Of(p).BeginByHand(ctx, engine.ByHand(r))
}
