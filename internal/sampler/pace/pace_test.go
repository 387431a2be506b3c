package pace

import (
	"cmp"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

const (
	us, ms, sec = time.Microsecond, time.Millisecond, time.Second

	rate      = 0.04 // the default on two CPUs
	capacity  = 200 * ms
	threshold = 500 * ms
	epoch     = time.Hour
)

// calm returns the state of a service whose requests have been healthy for long.
func calm() State {
	return State{
		Now: epoch, Interval: 10 * ms, Horizon: 50 * ms, CanRead: true, Jitter: 1, BaselineDraw: 1,
		Budget: Budget{rate, capacity, 1}, Survey: Survey{Running: 1}, LastRunning: epoch, Baseline: Step{Last: epoch + time.Hour},
	}
}

// world is a service on a simulated clock.
type world struct {
	every, lasts time.Duration // a request begins, and takes
	first        time.Duration // when the first begins
	count        int           // 0 for no end
	usual        time.Duration
	stream       bool

	portable, computing, contended    bool
	read, scan, stop, census, profile time.Duration // what they cost
	spent                             float64       // of the bucket, at the start
	otherWork                         float64       // CPUs that saving takes
}

type outcome struct {
	looks, samples, stops, censuses, baselines, records int
	cpu, longestGap                                     time.Duration
	lowest                                              float64
}

func (w world) run(length time.Duration) (out outcome) {
	s, random := calm(), rand.New(rand.NewPCG(1, 2))
	s.CanRead, s.Budget.Level, s.Baseline.Last, out.lowest = !w.portable, 1-w.spent, epoch, 1
	do := func(step *Step, cost time.Duration) {
		*step, out.cpu, s.Budget.Level = Step{s.Now, cost}, out.cpu+cost, s.Budget.Level-float64(cost)/float64(capacity)
	}
	var sampled clock.Time
	for s.Now < epoch+length {
		s.Survey = Survey{}
		for i := 0; w.count == 0 || i < w.count; i++ {
			if start := epoch + w.first + time.Duration(i)*w.every; start > s.Now {
				break
			} else if s.Now < start+w.lasts {
				s.Add(Request{Start: start, Threshold: threshold, Usual: w.usual, Stream: w.stream}, s.Now)
			}
		}
		if s.Running > 0 {
			s.LastRunning = s.Now
		}
		if s.AtRisk > 0 {
			s.LastAtRisk = s.Now
		}
		p := Decide(s)
		out.looks++
		if p.Recorder == Record {
			out.records++
		}
		if p.Baseline > 0 {
			do(&s.Baseline, cmp.Or(w.profile, w.read+w.scan))
			out.baselines, s.BaselineDraw = out.baselines+1, random.ExpFloat64()
		}
		if p.Read || p.Profile {
			if out.samples++; sampled != 0 {
				out.longestGap = max(out.longestGap, s.Now-sampled)
			}
			if sampled = s.Now; p.Profile {
				do(&s.Profile, w.profile)
			} else {
				do(&s.Read, w.read*time.Duration(s.AtRisk))
			}
		}
		if p.Scan {
			do(&s.Scan, w.scan)
		}
		if p.MayStop && w.computing {
			do(&s.Stop, w.stop)
			out.stops++
		}
		if p.MayCount && w.contended {
			do(&s.Census, w.census)
			out.censuses++
		}
		out.lowest = min(out.lowest, s.Budget.Level)
		wake := min(max(Decide(s).Wake, s.Now+ms), epoch+length)
		s.Budget.Level = max(min(s.Budget.Level+(rate-w.otherWork)*float64(wake-s.Now)/float64(capacity), 1), -1)
		s.Now = wake
	}
	return out
}

func TestSimulatedServices(t *testing.T) {
	type span struct{ least, most float64 }
	for name, c := range map[string]struct {
		world
		length time.Duration
		want   map[string]span
	}{
		"healthy": {
			world{every: ms, lasts: 100 * ms, usual: 120 * ms, read: 100 * us, scan: 100 * us}, 4 * sec,
			map[string]span{"samples": {0, 0}, "records": {0, 0}, "looks": {40, 70}, "baselines": {8, 25}, "cpu": {0, 5}},
		},
		"one outlier": {
			world{count: 1, lasts: sec, usual: 5 * ms, read: 20 * us, scan: 10 * us, stop: 100 * us, computing: true}, 5 * sec,
			map[string]span{"samples": {93, 96}, "stops": {93, 96}, "gap": {10, 11}, "records": {90, 120}, "looks": {150, 165}},
		},
		"a stream": {
			world{every: 10 * ms, lasts: sec, stream: true, read: 3 * us, scan: 200 * us, census: 500 * us, contended: true, otherWork: 0.025}, 10 * sec,
			map[string]span{"samples": {180, 250}, "censuses": {50, 65}, "records": {0, 0}, "cpu": {0, 160}, "lowest": {0.7, 1}},
		},
		"100,000 goroutines": {
			world{count: 6, every: sec, lasts: sec, usual: 5 * ms, read: 20 * us, scan: 3 * ms, stop: 100 * us, computing: true}, 6 * sec,
			map[string]span{"samples": {560, 580}, "stops": {560, 580}, "lowest": {0.2, 1}},
		},
		"10,000 goroutines, by profiles": {
			world{count: 1, lasts: 3 * sec, portable: true, profile: 20 * ms}, 3 * sec,
			map[string]span{"samples": {12, 18}, "gap": {100, 700}, "lowest": {-0.15, 0.1}},
		},
		"a request that hangs": {
			world{count: 1, lasts: time.Hour, portable: true, profile: 2 * ms}, 60 * sec,
			map[string]span{"gap": {120, 130}, "cpu": {0, 60 * 0.45 * 40 * 1.2}},
		},
		"long calls of assembly": {
			world{count: 1, lasts: time.Hour, read: 20 * us, stop: 100 * ms, computing: true}, 20 * sec,
			map[string]span{"stops": {1, 4}, "samples": {700, 800}},
		},
		"an empty budget": {
			world{every: 100 * ms, lasts: sec, read: 20 * us, census: 500 * us, contended: true, spent: 2, otherWork: 2 * rate}, 10 * sec,
			map[string]span{"samples": {250, 700}, "baselines": {0, 0}, "cpu": {0, 10 * 40 * 0.45}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := c.run(c.length)
			got := map[string]float64{
				"looks": float64(out.looks), "samples": float64(out.samples), "stops": float64(out.stops), "censuses": float64(out.censuses),
				"baselines": float64(out.baselines), "records": float64(out.records), "lowest": out.lowest,
				"cpu": out.cpu.Seconds() * 1e3, "gap": out.longestGap.Seconds() * 1e3,
			}
			for what, want := range c.want {
				if got[what] < want.least || got[what] > want.most {
					t.Errorf("%s: %v, want %v to %v", what, got[what], want.least, want.most)
				}
			}
		})
	}
}

func TestWhichRequestsAreAtRisk(t *testing.T) {
	for name, c := range map[string]struct {
		age, usual time.Duration
		stream     bool
		want       Survey
	}{
		"young":                  {49 * ms, 0, false, Survey{Next: epoch + ms}},
		"no history":             {50 * ms, 0, false, Survey{AtRisk: 1, Outlier: true, Fresh: true}},
		"usual for its route":    {149 * ms, 100 * ms, false, Survey{Next: epoch + ms}},
		"unusual":                {150 * ms, 100 * ms, false, Survey{AtRisk: 1, Outlier: true, Fresh: true, Deserves: true}},
		"usual, but nearly slow": {375 * ms, 490 * ms, false, Survey{AtRisk: 1, Outlier: true, Fresh: true, Deserves: true}},
		"slow, with no history":  {501 * ms, 0, false, Survey{AtRisk: 1, Slow: 1, Outlier: true, Fresh: true, Deserves: true}},
		"old":                    {threshold + 3*sec, ms, false, Survey{AtRisk: 1, Slow: 1, Outlier: true}},
		"the next of its like":   {501 * ms, ms, true, Survey{AtRisk: 1, Slow: 1, Stream: true}},
	} {
		var got Survey
		r := Request{Start: epoch - c.age, Threshold: threshold, Usual: c.usual, Stream: c.stream}
		if c.want.Running = 1; got.Add(r, epoch) != (c.want.AtRisk == 1) || got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	var s Survey
	for _, age := range []time.Duration{10 * ms, 40 * ms, 20 * ms} {
		s.Add(Request{Start: epoch - age, Threshold: threshold}, epoch)
	}
	if s.Next != epoch+10*ms {
		t.Errorf("the next is at risk in %v", s.Next-epoch)
	}
}

func TestSurveySumsRequestsInAnyOrder(t *testing.T) {
	outlier := Request{Start: epoch - sec, Threshold: threshold}
	like := Request{Start: epoch - sec, Threshold: threshold, Stream: true}
	for _, requests := range [][]Request{{outlier, like}, {like, outlier}} {
		var got Survey
		for _, r := range requests {
			got.Add(r, epoch)
		}
		if want := (Survey{Running: 2, AtRisk: 2, Slow: 2, Stream: true, Outlier: true, Fresh: true, Deserves: true}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func fresh(s *State)  { s.AtRisk, s.Outlier, s.Fresh = 1, true, true }
func old(s *State)    { s.AtRisk, s.Outlier = 1, true }
func stream(s *State) { s.AtRisk, s.Stream = 1, true }

func state(changes ...func(*State)) State {
	s := calm()
	for _, change := range changes {
		change(&s)
	}
	return s
}

func level(l float64) func(*State) { return func(s *State) { s.Budget.Level = l } }
func recording(s *State)           { s.RecordingSince = 1 }
func portable(s *State)            { s.CanRead = false }

func TestWhenTheRecorderRuns(t *testing.T) {
	deserves := func(s *State) { fresh(s); s.Deserves = true }
	for name, c := range map[string]struct {
		State
		want Recorder
	}{
		"for an outlier":                    {state(deserves, level(0.1)), Record},
		"not with too many requests":        {state(deserves, func(s *State) { s.Crowded = true }), Dismiss},
		"not in an incident that needs it":  {state(deserves, stream, level(0.7)), Dismiss},
		"in one, with budget to spare":      {state(deserves, stream), Record},
		"not for a stream":                  {state(stream, func(s *State) { s.LastSlow = epoch }), Dismiss},
		"with no claim, on a full bucket":   {state(old, level(0.81)), Record},
		"with no claim, not on less":        {state(fresh, level(0.79)), Dismiss},
		"but it goes on for a fresh one":    {state(fresh, recording, level(0.1)), Record},
		"and for an old one, down to 0.4":   {state(old, recording, level(0.41)), Record},
		"and no further":                    {state(old, recording, level(0.39)), Dismiss},
		"it lingers after a slow request":   {state(recording, func(s *State) { s.LastSlow = epoch - 2900*ms }), Linger},
		"and not after a false alarm alone": {state(recording, func(s *State) { s.LastSlow = epoch - 3100*ms }), Dismiss},
	} {
		if got := Decide(c.State).Recorder; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestWhenTheLoopWakes(t *testing.T) {
	for name, c := range map[string]struct {
		State
		sleep, alarm time.Duration
	}{
		"in a healthy service":        {state(), 100 * ms, 50 * ms},
		"with a short horizon":        {state(func(s *State) { s.Horizon = 20 * ms }), 40 * ms, 20 * ms},
		"just after a risk":           {state(func(s *State) { s.LastAtRisk = epoch - 900*ms }), 50 * ms, 50 * ms},
		"among short deadlines":       {state(func(s *State) { s.LastUrgent = epoch - 900*ms }), 10 * ms, 0},
		"when one will be at risk":    {state(func(s *State) { s.Next = epoch + 30*ms }), 30 * ms, 50 * ms},
		"but not for each":            {state(func(s *State) { s.Next = epoch + ms }), 10 * ms, 50 * ms},
		"for the baseline":            {state(func(s *State) { s.Baseline.Last, s.BaselineDraw = epoch, 0.5 }), 25 * ms, 50 * ms},
		"for a sample, with jitter":   {state(stream, func(s *State) { s.Read.Last, s.Jitter = epoch, 0.8 }), 32 * ms, 50 * ms},
		"beside a fresh outlier":      {state(fresh, func(s *State) { s.Read = Step{epoch, 100 * ms} }), 10 * ms, 50 * ms},
		"seldom among very many":      {state(fresh, func(s *State) { s.Running = 10_000 }), 300 * ms, 50 * ms},
		"between requests":            {state(func(s *State) { s.Running, s.LastRunning = 0, epoch-900*ms }), 100 * ms, 50 * ms},
		"for the first after a lull":  {state(func(s *State) { s.LastRunning = epoch - 1100*ms }), 100 * ms, clock.Never},
		"never, when nothing has run": {state(func(s *State) { s.Running, s.LastRunning = 0, epoch-1100*ms }), clock.Never - epoch, clock.Never},
	} {
		if sleep, alarm := Decide(c.State).Wake-epoch, Alarm(c.State); sleep != c.sleep || alarm != c.alarm {
			t.Errorf("%s: sleeps %v with an alarm at %v, want %v and %v", name, sleep, alarm, c.sleep, c.alarm)
		}
	}
}

func TestGapKeepsToTheShareOfTheBudget(t *testing.T) {
	costly := func(s *State) { s.Read.Cost, s.Profile.Cost = 4*ms, 28*ms }
	for name, c := range map[string]struct {
		State
		gap time.Duration
	}{
		"cheap and fresh":        {state(fresh), 10 * ms},
		"cheap, old and in debt": {state(old, level(-0.6)), 90 * ms},
		"fresh in an incident":   {state(fresh, stream, level(-0.4)), 10 * ms},
		"but not in its debt":    {state(fresh, stream, level(-0.6)), 90 * ms},
		"cheap and old":          {state(old), 40 * ms},
		"on a full bucket":       {state(fresh, costly, portable), 100 * ms},
		"on an empty one":        {state(fresh, costly, portable, level(-0.4)), 933 * ms},
		"beside the recorder":    {state(fresh, costly, portable, recording), 241 * ms},
		"and leaves it some":     {state(fresh, costly, portable, recording, level(0.6)), 1750 * ms},
		"reading needs no more":  {state(fresh, costly, recording), 625 * ms},
		"in a stream":            {state(stream, costly), 625 * ms},
		"deep in debt":           {state(fresh, costly, portable, level(-0.6)), 7000 * ms},
		"where reading goes on":  {state(old, costly, level(-0.6)), 625 * ms},
	} {
		if p := Decide(c.State); p.Gap.Round(ms) != c.gap || p.Reach != max(p.Gap, 100*ms) {
			t.Errorf("%s: a gap of %v and a reach of %v, want %v", name, p.Gap, p.Reach, c.gap)
		}
	}
}

func TestLateSampleReachesFurther(t *testing.T) {
	for late, want := range map[time.Duration]time.Duration{200 * ms: 300 * ms, time.Minute: 1100 * ms} {
		if got := Decide(state(fresh, func(s *State) { s.Late = late })).Reach; got != want {
			t.Errorf("%v late: a reach of %v", late, got)
		}
	}
}

func TestWhichStepsAreTaken(t *testing.T) {
	type steps struct{ read, profile, scan, stop, census bool }
	blind := func(s *State) { s.Blind, s.Profile.Cost = true, 20*ms }
	dear := func(s *State) { s.Read, s.Profile = Step{epoch - 200*ms, 100 * ms}, Step{epoch - 200*ms, 100 * ms} }
	begins := func(s *State) { s.RecordingSince = epoch }
	for name, c := range map[string]struct {
		State
		want steps
	}{
		"all that is cheap":            {state(fresh), steps{true, false, true, true, true}},
		"no dear scan again":           {state(stream, func(s *State) { s.Scan = Step{epoch - 300*ms, ms} }), steps{true, false, false, true, true}},
		"until it is paid for":         {state(stream, func(s *State) { s.Scan = Step{epoch - 320*ms, ms} }), steps{true, false, true, true, true}},
		"no long stop again":           {state(stream, func(s *State) { s.Stop = Step{epoch - 300*ms, ms} }), steps{true, false, true, false, true}},
		"a long one that is paid for":  {state(fresh, func(s *State) { s.Stop.Cost = 5 * ms }), steps{true, false, true, true, true}},
		"a brief stop in debt":         {state(fresh, level(-0.6)), steps{true, false, true, true, true}},
		"but no long one":              {state(fresh, level(-0.6), func(s *State) { s.Stop.Cost = 5 * ms }), steps{true, false, true, false, true}},
		"no census in each round":      {state(fresh, func(s *State) { s.Census.Last = epoch - 20*ms }), steps{true, false, true, true, false}},
		"a profile when blind":         {state(fresh, blind), steps{false, true, false, false, true}},
		"unless the bucket is low":     {state(fresh, blind, level(0.19)), steps{true, false, true, true, true}},
		"or there just was one":        {state(fresh, blind, func(s *State) { s.Profile.Last = epoch - 300*ms }), steps{true, false, true, true, true}},
		"one as a recording begins":    {state(fresh, portable, dear, begins), steps{false, true, false, false, true}},
		"but not in debt":              {state(fresh, portable, dear, begins, level(-0.1)), steps{stop: true}},
		"stops between profiles":       {state(fresh, portable, recording, level(0.6), func(s *State) { s.Profile = Step{epoch - 200*ms, 20 * ms} }), steps{stop: true}},
		"but not at once":              {state(fresh, portable, recording, func(s *State) { s.Profile = Step{epoch - 5*ms, 20 * ms} }), steps{}},
		"nor before they are paid for": {state(fresh, portable, recording, dear, func(s *State) { s.Stop = Step{epoch - 10*ms, ms} }), steps{}},
		"nor between readings":         {state(fresh, recording, dear), steps{}},
		"but only for the recorder":    {state(old, portable, func(s *State) { s.Profile = Step{epoch - 200*ms, 20 * ms} }), steps{}},
	} {
		if p := Decide(c.State); (steps{p.Read, p.Profile, p.Scan, p.MayStop, p.MayCount}) != c.want {
			t.Errorf("%s: got %+v, want %+v", name, p, c.want)
		}
	}
}
