package sampler

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/pace"
)

// Only samples at random times, taken with no regard to what is slow, may explain
// the normal requests. The others would skew their aggregate.

const (
	baselineRequests   = 16   // sampled at one time
	maxBaselineSamples = 1024 // waiting for their request to end
)

// baselineSample waits for its request to end, since only then are its group and its slowness known.
type baselineSample struct {
	request *request.Request
	sample  request.Sample
	weight  time.Duration
}

func (t *Requests) sampleBaseline(weight time.Duration) error {
	if len(t.running) == 0 {
		return nil
	}
	subjects := make([]subject, min(len(t.running), baselineRequests))
	for i := range subjects {
		j := i + rand.IntN(len(t.running)-i)
		t.running[i], t.running[j] = t.running[j], t.running[i]
		subjects[i].request = t.running[i]
	}
	weight = weight * time.Duration(len(t.running)) / time.Duration(len(subjects))
	plan := pace.Plan{Read: t.loop.CanRead, Scan: true, MayStop: true, Baseline: weight}
	return t.round(subjects, plan, func(s *subject, sample request.Sample) {
		if len(t.baseline) == maxBaselineSamples {
			t.droppedBaseline.Add(1)
			return
		}
		t.baseline = append(t.baseline, baselineSample{s.request, sample, weight})
	})
}

// settleBaseline gives the samples of normal requests that have ended to their groups.
func (t *Requests) settleBaseline() {
	t.baseline = slices.DeleteFunc(t.baseline, func(s baselineSample) bool {
		r := s.request
		if !r.Ended() {
			return r.Overdue()
		}
		if o := r.Outcome(); !o.Slow && !o.Skipped {
			s.sample.Range = evidence.Range{To: s.weight}
			if !o.Grouped {
				o.Group = t.Routes.Of(r, o.Route).Name
			}
			t.Groups.AddBaseline(o.Group, explain.Instant(s.sample.Named(), t.App))
		}
		return true
	})
}
