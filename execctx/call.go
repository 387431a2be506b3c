package execctx

import (
	"context"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
)

// Call records a use of something outside the process by the request of ctx, such
// as ("kafka", "broker:9092", "produce orders"). Call end when it is over, on any
// goroutine; only the first time counts, and of the error only that there was one.
// With no request in ctx, Call does nothing.
//
// Calls with the same kind, target and what are summed. For the kind "sql", what
// is a statement, and is kept without its literals and comments. Any other is kept
// as given, up to 512 bytes, so it must hold no secret.
func Call(ctx context.Context, kind, target, what string) (end func(error)) {
	call := request.BeginCall(ctx, calls.Spec{Kind: kind, Target: target, What: what, Declared: true})
	if !call.Recording() {
		return func(error) {}
	}
	return call.End
}
