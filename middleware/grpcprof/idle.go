package grpcprof

import (
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/stack"
)

// awaitsEvents reports whether, since that age, samples have seen the request's
// goroutines do nothing but wait on channels and conditions. sampled is whether
// they have ever seen it.
func awaitsEvents(r *request.Request, since time.Duration) (idle, sampled bool) {
	samples := r.ObserveBriefly().Samples
	if len(samples) == 0 {
		return false, false
	}
	for _, s := range samples {
		for _, g := range s.Goroutines {
			if s.To <= r.Start()+since {
				break
			}
			if kind := stack.Classify(g.Stack, g.State); !kind.MayWaitFor(stack.UnknownWait) && kind != stack.Cond {
				return false, true
			}
			idle = true
		}
	}
	return idle, true
}
