package grpcprof

import (
	"time"

	"google.golang.org/grpc"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
)

// streamOpened judges a stream by the time up to now.
func (c *call) streamOpened() {
	if r := c.request.Load(); c.untilOpen && !r.Ended() {
		r.SetStatus("streaming", false)
		c.server.engine.End(r)
	}
}

// incoming opens a client's stream when the handler turns to it, since the first
// message may be an hour away.
type incoming struct {
	grpc.ServerStream
	call *call
}

func (s *incoming) RecvMsg(m any) error {
	s.call.streamOpened()
	return s.ServerStream.RecvMsg(m)
}

// watchSilence stops judging a stream that has nothing to say. A watch sends no
// header until its first event, so only its stacks tell it from a slow start.
func (c *call) watchSilence(r *request.Request) {
	since, overdue := r.Age(), r.Overdue()
	// The timer holds the request, so it is not set far ahead.
	wait := max(min(r.Threshold()/4, time.Second), since/8, 10*time.Millisecond)
	time.AfterFunc(wait, func() {
		err := safe.Call(func() error {
			switch {
			case r.Ended():
			case !awaitsEvents(r, since):
				c.watchSilence(r)
			case overdue:
				c.streamOpened()
			default:
				r.Skip()
			}
			return nil
		})
		if err != nil {
			r.Skip()
		}
	})
}
