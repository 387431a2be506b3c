// Package report is tailprof's data model: what was observed of one request,
// and the views that turn it into a profile.
//
// A report and everything it points to is shared between readers. Treat it as
// read-only.
package report

import "time"

// Progress says how far a request got.
type Progress string

// The values of [Progress].
const (
	Done        Progress = "done"
	InProgress  Progress = "running"
	Interrupted Progress = "interrupted" // the process died first
)

// Summary is what a list shows of a request.
type Summary struct {
	ID      string // 16 lower-case hex digits
	TraceID string // 32 lower-case hex digits, or empty
	Name    string
	Group   string
	Status  string // an HTTP or gRPC status, "ok", "error" or "panic"; empty until known

	Start    time.Time
	Duration time.Duration // so far, unless State is Done
	State    Progress

	// Verdict says in one line where the time went.
	Verdict string
	// Cause is the verdict without its figures. Requests that were slow for
	// the same reason have the same Cause.
	Cause string
	// WaitsFor names the one thing that the main wait was for, such as a pool, a
	// lock or a host. It is the same for requests that wait for that thing at
	// different lines, and empty where Cause alone tells.
	WaitsFor string
	// Culprit is who else made the request slow: a request's name, a function of
	// the application, or both, as in "GET /export in shop.writeCSV"; or the
	// garbage collector. It is empty if there is none, or if it is unknown.
	Culprit string
	// CulpritProbable reports that the culprit was deduced, and not seen to hold
	// the resource during this request's wait.
	CulpritProbable bool
	// CulpritID is the id of one of the culprit's requests, if it is a request.
	CulpritID string
	// HeldUp is the number of slow requests that named this one as their culprit.
	HeldUp int
	// ClientSlow reports that the time went to reading from, or writing to,
	// the request's own client.
	ClientSlow bool

	Service  string
	Instance string // one run of one process
	Build    string // the VCS revision or module version, if known
}

// Report is all that was observed of one request. Its times are offsets from
// Start.
type Report struct {
	Summary

	SpanID string // 16 lower-case hex digits, or empty
	Method string
	Route  string
	Path   string // without the query string
	Host   string // the machine's name

	Threshold       time.Duration // the request counted as slow past this
	ThresholdSource string        // where Threshold came from, in words
	Deadline        time.Duration // time to the deadline at the start; 0 if none
	Cancelled       string        // why the request's context ended early, if it did

	// Ticks is the number of times that the request's stacks were sampled, and
	// TickGap the mean time that one of them stands for.
	Ticks   int
	TickGap time.Duration

	// Lanes holds the request's goroutines and threads. The first is the
	// handler, and covers the whole duration without a gap.
	Lanes []Lane
	// Critical is the handler's lane with each wait for the request's own
	// goroutines continued by their stacks. It too covers the whole duration.
	Critical []Interval

	Calls   []Call  // like calls summed, the most time first
	Blames  []Blame // longest first
	Process Process
	Phases  []Phase
	Tags    map[string]string
	Logs    []LogRecord

	// Notes say what is missing or coarse, and why.
	Notes []string
}

// Blame names who held what the request waited for. Alike holders are one Blame.
type Blame struct {
	Wait   Stack         // where the request waited
	Waited time.Duration // for how long in all

	Goroutine uint64        // the holder of the resource
	Held      time.Duration // the part of Waited for which it held the resource
	Doing     Stack         // what it spent most of that time on; nil if unobserved
	DoingFor  time.Duration
	Released  Stack // where it let go; nil if unobserved

	// The request that the holder worked for, if any.
	RequestID   string
	RequestName string

	// What follows is set where it is known.
	Resource string        // the name of the pool, semaphore or lock
	Units    int           // that these holders had at once
	Taken    Stack         // where they took it
	For      time.Duration // for how long the oldest had held it when the wait ended
	Ended    time.Duration // how long before that the holder's request had ended
	Activity string        // Doing in words, such as "waiting for payments:443"
	Probable bool          // the holder was deduced
}

// Process is what the whole process was doing during a request. A zero field
// was zero or was not observed.
type Process struct {
	GCCycles   int
	GCPause    time.Duration // the world was stopped for the collector
	GCAssist   time.Duration // CPU that all goroutines together lent to the collector
	SchedDelay time.Duration // 99th percentile of any goroutine's wait for a CPU
	Throttled  time.Duration // the cgroup's CPU quota held the process back
	Stalled    time.Duration // the process did not run at all
	Goroutines int
	OtherSlow  int // the most other requests that were past their threshold at once

	// Estimated reports that the GC and scheduler figures are differences of
	// runtime/metrics over a window that encloses the request, not exact events.
	Estimated bool
}

// Phase is a named part of a request: a child context or a trace span.
type Phase struct {
	Name       string
	Start, End time.Duration
	SpanID     string // set for a span
}

// LogRecord is a log line that the request wrote.
type LogRecord struct {
	At      time.Duration
	Level   string
	Message string
	Attrs   string // key=value pairs
}
