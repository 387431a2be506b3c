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

// unsampledPatience is how long past its threshold a stream is judged although no
// sample has seen it, as when the budget is spent.
const unsampledPatience = 10 * time.Second

// watchSilence stops judging a stream that has nothing to say. A watch sends no
// header until its first event, so only its stacks tell it from a slow start.
func (c *call) watchSilence(r *request.Request) {
	since, overdue := r.Age(), r.Overdue()
	wait := max(min(r.Threshold()/4, time.Second), since/8, 10*time.Millisecond)
	c.silence.Store(time.AfterFunc(wait, func() {
		if r.Ended() {
			return
		}
		var idle, sampled bool
		err := safe.Call(func() error { idle, sampled = awaitsEvents(r, since); return nil })
		switch {
		case err != nil || !sampled && r.Age()-r.Threshold() > unsampledPatience:
			c.server.unsampled.Add(1)
			r.Skip()
		case !idle:
			c.watchSilence(r)
		case overdue:
			c.streamOpened()
		default:
			c.server.silent.Add(1)
			r.Skip()
		}
	}))
	if r.Ended() {
		c.stopWatching()
	}
}

// stopWatching lets go of the call, whose context the timer holds.
func (c *call) stopWatching() {
	if timer := c.silence.Load(); timer != nil {
		timer.Stop()
	}
}
