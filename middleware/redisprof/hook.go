package redisprof

import (
	"context"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
)

// hook records the commands of one client.
type hook struct {
	target string
	pool   *pool // nil if the client's pools are unknown
}

func (h *hook) DialHook(next redis.DialHook) redis.DialHook {
	if h.pool == nil {
		return next
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		c, err := next(ctx, network, addr)
		if err != nil || c == nil {
			return c, err
		}
		return h.pool.watch(c), nil
	}
}

func (h *hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) (err error) {
		use, nested := h.pool.enter(ctx, false)
		if nested {
			return next(ctx, cmd)
		}
		call := h.begin(ctx, commandName(cmd))
		defer func() {
			use.leave(err)
			call.End(failure(err))
		}()
		return next(ctx, cmd)
	}
}

func (h *hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (err error) {
		use, nested := h.pool.enter(ctx, true)
		if nested {
			return next(ctx, cmds)
		}
		call := h.begin(ctx, pipelineName(cmds))
		defer func() {
			use.leave(err)
			// err is the first command's, and may hide a later failure.
			failed := failure(err)
			for i := 0; err != nil && failed == nil && i < len(cmds); i++ {
				failed = failure(cmds[i].Err())
			}
			call.End(failed)
		}()
		return next(ctx, cmds)
	}
}

func (h *hook) begin(ctx context.Context, what string) calls.Call {
	return request.BeginCall(ctx, calls.Spec{Kind: calls.Redis, Target: h.target, What: what})
}

// failure returns err unless it only says that a key is missing.
func failure(err error) error {
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}
