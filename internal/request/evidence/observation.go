package evidence

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// Observation is all that is known of one request. It holds nothing of the
// host's, and nothing that it points to ever changes. Its times are those of
// package clock, but for the offsets in Facts.
type Observation struct {
	// Facts is the report as far as it needs no explaining: no lanes, no verdict.
	Facts   report.Report
	Start   clock.Time
	Handler uint64 // the id of its goroutine
	// AppPackages are the import paths of the application's code; none to guess.
	AppPackages []string

	Samples []Sample // in order, without overlaps
	// Children are the ids of goroutines that were seen with the request's label.
	// Samples from a goroutine profile have none.
	Children    []uint64
	Attachments []Attachment
	Phases      []Phase

	Censuses  []*Census // during its waits and just before, in order
	Calls     []Call
	Resources []ResourceWait
	Trace     Trace
	Process   Process
}

// Range returns the time of the request, or of its part so far.
func (o *Observation) Range() Range { return Range{o.Start, o.Start + o.Facts.Duration} }

// Sample is one look at a request's goroutines, or several that saw the same,
// with the time that is nearer to it than to any other.
type Sample struct {
	Range
	// Goroutines has the handler first, if it was seen.
	Goroutines []Goroutine
	// Starved is the share of the time for which a goroutine that seems to run
	// had no CPU, since more wanted one than there are.
	Starved float64
}

// Goroutine is alike goroutines, or a native thread, in one sample.
type Goroutine struct {
	Stack  report.Stack // nil if it was running where it cannot be read
	State  report.State
	Reason string // the system call, where native sampling saw one
	Role   report.Role
	Phase  string
	Count  int
	// ID tells a thread, or a running goroutine, from one sample to the next. It is 0 for all others.
	ID     uint64
	Thread string // a native thread's name
	Awaits Lock   // of one of them
}

// Attachment is the time for which a goroutine was lent to a request.
type Attachment struct {
	Goroutine uint64
	Range     // it ends at clock.Never while it lasts
}

// Phase is a child context, and the goroutine that it began on.
type Phase struct {
	report.Phase
	Goroutine uint64
}

// Process is what the whole process did around a request.
type Process struct {
	Totals    report.Process // from runtime/metrics, over a window that encloses the request
	Stalls    []Range        // in which it did not run at all
	Throttles []Throttle
	Memory    Memory
}

// Memory is the heap and the collector over a few seconds around a request.
type Memory struct {
	Limit, Live int64 // GOMEMLIMIT, and the heap that the last collection left, in bytes
	// AtLimit reports that the limit, and not GOGC, made collections so frequent.
	AtLimit bool
	// Collector is the collector's share of the CPU time that the process used.
	Collector float64
}

// Throttle is a stretch in which the cgroup held the process back, and the CPU
// time that the process got in it.
type Throttle struct {
	Range
	CPU time.Duration
}
