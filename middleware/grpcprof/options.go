package grpcprof

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request"
)

// Option changes what [ServerOptions] does.
type Option struct{ set func(*options) }

func (opt Option) apply(o *options) {
	if opt.set != nil {
		opt.set(o)
	}
}

type options struct {
	slas    request.RouteSLAs
	streams map[string]bool
	skip    []func(context.Context, string) bool
	trusted func(context.Context) bool
}

// WithSLA gives a method, such as "/shop.Orders/Get", its own SLA. The first
// slash may be left out. An SLA that is not positive is ignored.
func WithSLA(method string, sla time.Duration) Option {
	return Option{func(o *options) {
		if o.slas == nil {
			o.slas = request.RouteSLAs{}
		}
		o.slas[request.RouteKey{Route: fullMethod(method)}] = sla
	}}
}

// WithStream judges the streams of a method from start to end, as unary calls
// are. Use it for streams that should finish, such as an upload.
func WithStream(method string) Option {
	return Option{func(o *options) {
		if o.streams == nil {
			o.streams = map[string]bool{}
		}
		o.streams[fullMethod(method)] = true
	}}
}

// WithSkip leaves out the calls for which skip returns true, such as long polls
// and health checks. ctx has the call's metadata, and method begins with a
// slash. It may be given more than once.
func WithSkip(skip func(ctx context.Context, method string) bool) Option {
	return Option{func(o *options) {
		if skip != nil {
			o.skip = append(o.skip, skip)
		}
	}}
}

// WithProfileLink tells the callers for which trusted returns true where the
// profile of their call is, in the trailer tailprof-profile, if the call is slow
// when its handler returns. ctx has the call's metadata and peer. A caller that
// uses [DialOptions] shows the link under its call. The link gives away
// Config.BaseURL, and no more. By default no caller is told.
func WithProfileLink(trusted func(ctx context.Context) bool) Option {
	return Option{func(o *options) { o.trusted = trusted }}
}

func fullMethod(method string) string { return "/" + strings.TrimPrefix(method, "/") }

func (s *server) skips(ctx context.Context, method string) bool {
	return s.skip != nil && s.engine.Ask("WithSkip", func() bool {
		return slices.ContainsFunc(s.skip, func(skip func(context.Context, string) bool) bool { return skip(ctx, method) })
	})
}

// names reports whether an option names the method, which is then no client's invention.
func (o *options) names(method string) bool {
	_, hasSLA := o.slas[request.RouteKey{Route: method}]
	return hasSLA || o.streams[method]
}
