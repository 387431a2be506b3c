package flight

import (
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
)

const (
	sourceName = "timeline"
	standingBy = "standing by: it records while a request is at risk"
)

// figures are what /status shows of the timeline.
type figures struct {
	recordings, stepsBack, bytes, decoded, faults *atomic.Int64
	droppedGenerations, droppedOwners             *atomic.Int64

	recorded, cpu *atomic.Int64 // nanoseconds
}

func newFigures(set *stats.Set) figures {
	seconds := func(name, help string) *atomic.Int64 {
		total := new(atomic.Int64)
		set.Total(name, help, func() float64 { return time.Duration(total.Load()).Seconds() })
		return total
	}
	return figures{
		recordings: set.Counter("timeline_recordings", "Times that the flight recorder was started."),
		stepsBack:  set.Counter("timeline_steps_back", "Times that the flight recorder was needed, but stopped or did not start."),
		bytes:      set.Counter("timeline_trace_bytes", "Bytes of trace taken from the flight recorder."),
		decoded:    set.Counter("timeline_generations_decoded", "Parts of the trace, about a second each, that a slow request needed."),
		faults:     set.Counter("timeline_faults", "Traces that could not be decoded, and faults while using one."),
		droppedGenerations: set.Counter("dropped_timeline_generations",
			"Parts of the trace that were lost to the caps on memory and CPU."),
		droppedOwners: set.Counter("dropped_timeline_requests",
			"Finished requests that were forgotten early, and so cannot be named as the holder of a lock."),
		recorded: seconds("timeline_recorded_seconds", "Time for which the flight recorder ran."),
		cpu:      seconds("timeline_cpu_seconds", "CPU that recording took, in part estimated; decoding is not included."),
	}
}

func (r *Recorder) addGauges() {
	r.cfg.Stats.Gauge("timeline_recording", "1 while the flight recorder runs.", func() float64 {
		if r.RecordingSince() != 0 {
			return 1
		}
		return 0
	})
	r.cfg.Stats.Gauge("timeline_memory_bytes", "Memory held by the flight recorder and by what it saw.", func() float64 {
		return float64(r.ringSize.Load() + r.archive.size())
	})
}
