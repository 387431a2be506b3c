package tick

import (
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// minReach is how far to each side a tick stands for, unless the gap is longer.
const minReach = 100 * time.Millisecond

// A request this old has had its share of the budget. It goes on being watched,
// but leaves enough for the next outlier.
const oldAge = 3 * time.Second

// risk is what one look at the running requests found.
type risk struct {
	novel        bool // one at risk is neither old nor the next in a stream of like outliers
	stream       bool // one at risk is the next in such a stream
	wantTimeline bool
	slow         int        // requests past their threshold
	next         clock.Time // when another comes to need a look
}

// survey finds the requests at risk: those past a tenth of their threshold and
// well past what is normal for their route, or past the threshold itself.
// Without the second condition a healthy 100 ms service would always be at
// risk, and the budget gone when the outlier comes.
func (l *Loop) survey(now clock.Time) risk {
	found := risk{next: clock.Never}
	mayWantTimeline := false
	l.atRisk = l.atRisk[:0]
	for _, r := range l.running {
		threshold, age := r.Threshold(), now-r.Start()
		suspicion := request.Suspicion(threshold)
		if age < suspicion/4 {
			// Most such requests are about to end. The next regular look will do.
			found.next = min(found.next, max(r.Start()+min(suspicion, clock.Never/4)*2, now+l.Interval))
			continue
		}
		route := l.Routes.Of(r, r.Route())
		normal := route.P99(now)
		if riskAge := max(suspicion, min(normal*3/2, request.NearlySlow(threshold))); age < riskAge {
			// Waking for each would cost more than the few milliseconds that it gains.
			found.next = min(found.next, max(r.Start()+riskAge, now+l.Interval))
			continue
		}
		l.atRisk = append(l.atRisk, r)
		if age >= request.NearlySlow(threshold) {
			l.NearlySlow(r)
		}
		if age > threshold {
			found.slow++
		}
		if route.Hot(now) {
			found.stream = true
			continue
		}
		mayWantTimeline = true
		if age < threshold+oldAge {
			found.novel = true
			// A route with no history may simply take this long. But to go on
			// recording costs no more than the ticks that would take over.
			found.wantTimeline = found.wantTimeline || normal > 0 || age > threshold || l.Timeline.Recording()
		}
	}
	found.wantTimeline = found.wantTimeline || mayWantTimeline && l.hasBudgetToSpare()
	return found
}

// calmGap returns the longest gap between looks. Waking is the loop's main cost
// in a healthy service, so there it looks only so often that the first tick of an
// outlier still reaches back to its start.
func (l *Loop) calmGap(now clock.Time) time.Duration {
	if now-l.calmSince < linger {
		return l.Horizon
	}
	return min(2*l.Horizon, minReach)
}

// steerTimeline starts the timeline, and keeps it from lingering after a false
// alarm or beside a stream of like outliers.
func (l *Loop) steerTimeline(now clock.Time, found risk) {
	if found.slow > 0 {
		l.lastSlow = now
	}
	switch {
	case len(l.running) > l.MaxRequests:
		l.Timeline.Dismiss()
	case found.wantTimeline:
		l.Timeline.Want()
	case found.stream || now-l.lastSlow > oldAge:
		l.Timeline.Dismiss()
	}
}

// hasBudgetToSpare reports whether the timeline may record for a request that
// has no claim to it. The two levels keep it from starting and stopping in turn.
func (l *Loop) hasBudgetToSpare() bool {
	const toStart, toGoOn = 0.8, 0.4
	level := l.Budget.Level()
	return level > toStart || level > toGoOn && l.Timeline.Recording()
}

// gap paces the ticks: the emptier the bucket, the longer the gap, so that it
// never runs dry in the middle of a request.
func (l *Loop) gap(found risk) time.Duration {
	const (
		spendOver = 0.8 // seconds in which the bucket would be empty at the present pace
		maxDebt   = -0.5
	)
	level, refill := l.Budget.Level(), l.Budget.Rate()
	var cpus float64
	switch {
	case level < maxDebt:
		return time.Hour
	case l.Timeline.Recording() && l.Native == nil && level > 0.6 && l.tickCost() < 3*time.Millisecond:
		// Only ticks see the children that are older than the recording.
		return max(l.Interval, 25*time.Millisecond, time.Duration(float64(l.tickCost())/refill))
	case l.Timeline.Recording() && l.Native == nil:
		cpus = refill / 8 // they add little to the timeline, unless they bring native stacks
	case found.stream && !found.novel:
		// Such requests are many, and each needs only a few ticks.
		return max(8*l.Interval, time.Duration(float64(l.tickCost())/(refill/4)))
	case level < 0 || l.Timeline.Recording() || !found.novel:
		cpus = refill / 4
	default:
		cpus = refill*3/4 + level*l.Budget.Capacity().Seconds()/spendOver
	}
	return max(l.Interval, time.Duration(float64(l.tickCost())/cpus))
}

// recordingBegan reports that the timeline needs a tick now: only ticks know
// which goroutines a request had started before it began.
func (l *Loop) recordingBegan() bool {
	recording := l.Timeline.Recording()
	began := recording && !l.wasRecording
	l.wasRecording = recording
	return began && l.Budget.Level() > 0 && clock.Now()-l.lastTick > minReach
}
