package grpcprof

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/assemble"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// awaitsEvents reports whether, since that age, ticks have seen the request's
// goroutines do nothing but wait on channels and conditions. sampled is whether
// they have ever seen it.
func awaitsEvents(r *request.Request, since time.Duration) (idle, sampled bool) {
	rec := r.Record()
	if len(rec.Runs) == 0 {
		return false, false
	}
	assemble.Lanes(rec)
	seen := false
	for _, lane := range rec.Report.Lanes {
		for _, iv := range slices.Backward(lane.Intervals) {
			if iv.End <= since {
				break
			}
			if iv.State == report.Unobserved {
				continue
			}
			if !isIdle(iv) {
				return false, true
			}
			seen = true
		}
	}
	return seen, true
}

func isIdle(iv report.Interval) bool {
	if stack.Classify(iv.Stack, iv.State).ForGoroutines() {
		return true
	}
	return slices.ContainsFunc(iv.Stack, func(f *report.Frame) bool { return f.Func == "sync.(*Cond).Wait" })
}
