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
// goroutines do nothing but wait on channels and conditions. If they have never
// seen it, it is taken to by the time that it would be saved.
func awaitsEvents(r *request.Request, since time.Duration) bool {
	rec := r.Record()
	if len(rec.Runs) == 0 {
		return r.Overdue()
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
				return false
			}
			seen = true
		}
	}
	return seen
}

func isIdle(iv report.Interval) bool {
	if stack.Classify(iv.Stack, iv.State).ForGoroutines() {
		return true
	}
	return slices.ContainsFunc(iv.Stack, func(f *report.Frame) bool { return f.Func == "sync.(*Cond).Wait" })
}
