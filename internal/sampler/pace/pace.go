// Package pace decides what to sample next, and when. It has no clock and no
// side effect, and all of its constants are in constants.go.
//
// One rule keeps sampling within the budget: a step that cost c, and may take
// a CPUs, is not repeated for c/a.
package pace

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// State is all that a decision rests on.
type State struct {
	Now      clock.Time
	Late     time.Duration // how much later than planned this look is
	Interval time.Duration // the shortest gap between samples
	Horizon  time.Duration // the usual age at which a request can first be at risk
	CanRead  bool          // goroutines can be read one by one; if not, every sample is a profile
	Budget   Budget

	Survey
	Crowded        bool       // more requests run than the recorder has memory for
	RecordingSince clock.Time // 0 unless the recorder runs
	Blind          bool       // the last samples lacked a stack that only a profile has

	// When a request was last running, at risk and slow, and when one last came
	// that can be at risk before Horizon.
	LastRunning, LastAtRisk, LastSlow, LastUrgent clock.Time

	Read, Scan, Stop, Census, Profile, Baseline Step
	// Jitter, around 1, keeps samples out of step with periodic work.
	Jitter float64
	// BaselineDraw is from an exponential distribution with a mean of 1. That has no
	// memory, so baseline samples favour no part of a request.
	BaselineDraw float64
}

// Budget is a token bucket of CPU time.
type Budget struct {
	Rate     float64 // in CPUs
	Capacity time.Duration
	Level    float64 // 1 when full, below 0 in debt
}

// Step is one kind of work.
type Step struct {
	Last clock.Time    // when it was last done
	Cost time.Duration // what it takes from the budget
}

// Recorder is what to tell the flight recorder.
type Recorder uint8

// The values of [Recorder].
const (
	Linger  Recorder = iota // go on for a while if running, since outliers come in runs
	Record                  // a request needs it now
	Dismiss                 // nothing is worth lingering for
)

// Plan is what to do now.
type Plan struct {
	// At most one of Read and Profile is set: sample the requests at risk by
	// reading their goroutines, or all requests by a profile of the process.
	Read, Profile bool
	Scan          bool          // first look for the requests' children
	MayStop       bool          // stop the world if a goroutine is running
	MayCount      bool          // take a census if a goroutine waits for a lock or a CPU
	Gap           time.Duration // between such samples, at the present pace
	Reach         time.Duration // how far to each side the sample stands for
	// Baseline, unless it is 0, is the time that a sample of all requests, taken
	// now, stands for in the totals of those that will not be slow.
	Baseline time.Duration

	Recorder Recorder
	Wake     clock.Time // when to look again; clock.Never for when a request begins
}

// Alarm returns the age below which a request that can be at risk must wake the loop.
func Alarm(s State) time.Duration {
	switch {
	case s.Now-s.LastRunning > linger:
		return clock.Never
	case s.Now-s.LastUrgent < linger:
		return 0 // the loop looks every Interval anyway
	}
	return s.Horizon
}

// Decide returns the plan for a state.
func Decide(s State) Plan {
	// A round samples all that are at risk, so in an incident one outlier would set the pace for all.
	s.Fresh = s.Fresh && (!s.Stream || s.Budget.Level >= deepDebt)
	p := Plan{Recorder: s.recorder(), Reach: minReach, Wake: clock.Never}
	if s.Running == 0 && s.Now-s.LastRunning > linger {
		return p
	}
	p.Wake = s.Now + s.lookGap()
	if s.Next != 0 {
		// Waking for each request would cost more than the few milliseconds that it gains.
		p.Wake = min(p.Wake, max(s.Next, s.Now+s.leastGap()))
	}
	if s.AtRisk > 0 {
		s.planSample(&p)
	}
	if s.Budget.Level > 0 {
		gap := max(baselineIntervals*s.Interval, gapFor(s.Baseline.Cost, s.Budget.Rate*baselineShare))
		if due := s.Baseline.Last + time.Duration(s.BaselineDraw*float64(gap)); due <= s.Now {
			p.Baseline = gap
		} else {
			p.Wake = min(p.Wake, due)
		}
	}
	p.Wake = max(p.Wake, s.Now+time.Duration(s.Running)*lookPerRequest)
	return p
}

// lookGap returns the longest gap between looks. Waking is the main cost in a
// healthy service, so there the loop looks only so often that the first sample of
// an outlier still reaches back to its start.
func (s *State) lookGap() time.Duration {
	switch {
	case s.Fresh || s.Now-s.LastUrgent < linger:
		return s.Interval
	case s.Now-s.LastAtRisk < linger:
		return max(s.Horizon, s.leastGap())
	}
	return max(min(2*s.Horizon, minReach), s.Interval)
}

func (s *State) leastGap() time.Duration {
	switch {
	case s.AtRisk == 0 || s.Fresh:
		return s.Interval
	case s.Budget.Level < deepDebt:
		return debtIntervals * s.Interval
	}
	return steadyIntervals * s.Interval
}

func (s *State) planSample(p *Plan) {
	cpus, least := s.Budget.Rate*steadyShare, s.leastGap()
	switch {
	case s.Budget.Level < deepDebt && !s.CanRead:
		cpus = s.Budget.Rate * debtShare
	case s.Fresh && s.RecordingSince == 0: // beside the recorder, samples add little
		cpus = s.Budget.Rate*freshShare + max(s.Budget.Level, 0)*s.Budget.Capacity.Seconds()/spendOver
	case s.Fresh && !s.CanRead: // but without ids, only samples know the children that are older
		cpus += max(s.Budget.Level-keptForRecorder, 0) * s.Budget.Capacity.Seconds() / spendOver
	}
	isDue := func(step Step, part float64) bool { return s.Now >= step.Last+gapFor(step.Cost, cpus*part) }

	sample, part := s.Profile, 1.0
	if s.CanRead {
		sample, part = s.Read, readPart
	}
	gap := max(least, gapFor(sample.Cost, cpus*part))
	due := sample.Last + time.Duration(s.Jitter*float64(gap))
	// Only a sample knows the children that are older than a recording.
	needed := s.RecordingSince > sample.Last+minReach && s.Budget.Level > 0
	if p.Gap, p.Reach = gap, max(minReach, gap)+min(s.Late, maxLate); s.Now < due && !needed {
		p.Wake = min(p.Wake, due)
		// Between rare profiles, a stop still gives the trace the stacks of running goroutines.
		p.MayStop = !s.CanRead && s.RecordingSince != 0 && s.Now-sample.Last >= least && isDue(s.Stop, otherPart)
		return
	}
	affordable := 2*s.Profile.Cost.Seconds() < s.Budget.Level*s.Budget.Capacity.Seconds()
	p.Profile = !s.CanRead || s.Blind && affordable && isDue(s.Profile, otherPart)
	p.MayCount = s.Now-s.Census.Last >= censusIntervals*s.Interval && isDue(s.Census, otherPart)
	if p.Read = !p.Profile; p.Read {
		p.Scan, p.MayStop = isDue(s.Scan, otherPart), isDue(s.Stop, otherPart) && (s.Budget.Level >= deepDebt || s.Stop.Cost < briefStop)
	}
}

func gapFor(cost time.Duration, cpus float64) time.Duration {
	return time.Duration(min(float64(cost)/cpus, float64(time.Hour)))
}

// recorder keeps the recorder from lingering after a false alarm, or beside a
// stream of like outliers.
func (s *State) recorder() Recorder {
	recording := s.RecordingSince != 0
	spare := s.Budget.Level > spareToStart || recording && s.Budget.Level > spareToGoOn
	switch {
	case s.Crowded || s.Stream && !spare:
		return Dismiss
	case s.Deserves || s.Fresh && recording || s.Outlier && spare:
		return Record
	case s.Stream || s.Now-s.LastSlow > oldAge:
		return Dismiss
	}
	return Linger
}
