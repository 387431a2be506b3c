package process

import (
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// reading is the runtime's and the cgroup's totals at one moment.
type reading struct {
	at                                clock.Time
	gcCycles, goroutines              int
	gcPause, gcAssist, throttled, cpu time.Duration
	// waits counts waits for a CPU by length: bucket i holds those of about 2^i µs.
	waits          [26]uint32
	gcCPU, userCPU time.Duration // as of the end of the last collection
	memory         evidence.Memory
	slowAfter      int // the most slow requests at once, until the next reading
}

type meter struct {
	samples []metrics.Sample
	cgroup  cgroup
}

func (m *meter) read(now clock.Time) reading {
	if m.samples == nil {
		m.samples = []metrics.Sample{
			{Name: "/gc/cycles/total:gc-cycles"},
			{Name: "/cpu/classes/gc/pause:cpu-seconds"},
			{Name: "/cpu/classes/gc/mark/assist:cpu-seconds"},
			{Name: "/sched/latencies:seconds"},
			{Name: "/cpu/classes/gc/total:cpu-seconds"},
			{Name: "/cpu/classes/user:cpu-seconds"},
			{Name: "/gc/gomemlimit:bytes"},
			{Name: "/gc/heap/live:bytes"},
			{Name: "/gc/heap/goal:bytes"},
			{Name: "/gc/gogc:percent"},
		}
		m.cgroup = findCgroup()
	}
	metrics.Read(m.samples)
	r := reading{at: now, goroutines: runtime.NumGoroutine(), throttled: m.cgroup.throttled(), cpu: processCPU()}
	r.gcCycles = int(count(m.samples[0].Value))
	// The runtime counts a pause once for each CPU.
	r.gcPause = seconds(m.samples[1].Value) / time.Duration(runtime.GOMAXPROCS(0))
	r.gcAssist = seconds(m.samples[2].Value)
	if v := m.samples[3].Value; v.Kind() == metrics.KindFloat64Histogram {
		h := v.Float64Histogram()
		for i, n := range h.Counts {
			if n > 0 {
				r.waits[min(math.Ilogb(max(h.Buckets[i]*1e6, 1)), len(r.waits)-1)] += uint32(n)
			}
		}
	}
	r.gcCPU, r.userCPU = seconds(m.samples[4].Value), seconds(m.samples[5].Value)
	limit, live, goal, gogc := count(m.samples[6].Value), count(m.samples[7].Value), count(m.samples[8].Value), int64(count(m.samples[9].Value))
	// The heap may grow by less than half of what GOGC alone would let it.
	squeezed := gogc < 0 && goal < live*3/2 || float64(goal) < float64(live)*(1+float64(gogc)/200)
	r.memory = evidence.Memory{Limit: int64(limit), Live: int64(live), AtLimit: limit < math.MaxInt64 && squeezed}
	return r
}

func seconds(v metrics.Value) time.Duration {
	if v.Kind() != metrics.KindFloat64 {
		return 0
	}
	return time.Duration(v.Float64() * float64(time.Second))
}

func (r *reading) since(before *reading) report.Process {
	p := report.Process{
		GCCycles: r.gcCycles - before.gcCycles, GCPause: max(r.gcPause-before.gcPause, 0), GCAssist: r.gcAssist - before.gcAssist,
		Throttled: max(r.throttled-before.throttled, 0), Goroutines: r.goroutines, Estimated: true,
	}
	var total, seen uint64
	for i, n := range r.waits {
		total += uint64(n - before.waits[i])
	}
	for i, n := range r.waits {
		if seen += uint64(n - before.waits[i]); total > 0 && seen*100 >= total*99 {
			p.SchedDelay = time.Microsecond << i
			break
		}
	}
	return p
}
