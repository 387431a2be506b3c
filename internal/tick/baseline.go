package tick

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/assemble"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// Only ticks at random times, taken with no regard to what is slow, may explain
// the normal requests. The others would skew their aggregate.

const (
	baselineShare      = 1.0 / 50 // of the budget
	baselineRequests   = 16       // sampled at one tick
	maxBaselineSamples = 1024     // waiting for their request to end
)

type baseline struct {
	due     clock.Time // 0 while the loop rests
	waiting []baselineSample
}

type baselineSample struct {
	request *request.Request
	sights  []request.Sight
	weight  time.Duration
}

func (l *Loop) baselineGap() time.Duration {
	return max(5*l.Interval, time.Duration(float64(l.tickCost())/(l.Budget.Rate()*baselineShare)))
}

// scheduleBaseline draws from an exponential distribution, which has no memory,
// so that the ticks favour no part of a request.
func (l *Loop) scheduleBaseline(now clock.Time) {
	l.baseline.due = now + time.Duration(rand.ExpFloat64()*float64(l.baselineGap()))
}

// baselineDue returns the weight of a baseline tick if the next tick is to be one, or else 0.
func (l *Loop) baselineDue(now clock.Time) time.Duration {
	if l.baseline.due == 0 || now >= l.baseline.due && len(l.running) == 0 {
		l.scheduleBaseline(now)
	}
	if now < l.baseline.due || len(l.running) == 0 {
		return 0
	}
	return l.baselineGap()
}

// keepBaseline holds some of a baseline tick's samples until their requests end,
// since only then are their group and their slowness known.
func (l *Loop) keepBaseline(samples []baselineSample, weight time.Duration) {
	l.scheduleBaseline(clock.Now())
	if n := len(samples); n > baselineRequests {
		rand.Shuffle(n, func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		samples, weight = samples[:baselineRequests], weight*time.Duration(n)/baselineRequests
	}
	for _, s := range samples {
		if len(l.baseline.waiting) == maxBaselineSamples {
			l.droppedBaseline.Add(1)
			continue
		}
		s.weight = weight
		l.baseline.waiting = append(l.baseline.waiting, s)
	}
}

// settleBaseline gives the samples of normal requests that have ended to their groups.
func (l *Loop) settleBaseline() {
	now := clock.Now()
	l.baseline.waiting = slices.DeleteFunc(l.baseline.waiting, func(s baselineSample) bool {
		r := s.request
		if !r.Ended() {
			return now-r.Start() > r.Threshold()
		}
		if o := r.Outcome(); !o.Slow && !o.Skipped {
			l.Groups.AddBaseline(r.Summary().Group, assemble.Samples(s.sights, s.weight))
		}
		return true
	})
}
