package pproffmt

import "time"

// These structs are the stored schema, and share nothing with the data model on
// purpose: files outlive releases. A field may be added. Renaming one, or
// changing its meaning, needs a new version and a reader for the old one.
// Times and durations are nanoseconds unless they are a time.Time.

// version is the newest format that this release reads, and the one it writes.
const version = 1

// envelope is the JSON of the hidden comment, and of the gzip header.
type envelope struct {
	Version int            `json:"version"`
	Report  *storedReport  `json:"report,omitempty"`
	Summary *storedSummary `json:"summary,omitempty"`
	Period  *storedPeriod  `json:"period,omitempty"`
}

type storedSummary struct {
	ID         string    `json:"id"`
	TraceID    string    `json:"trace_id,omitempty"`
	Name       string    `json:"name,omitempty"`
	Group      string    `json:"group,omitempty"`
	Status     string    `json:"status,omitempty"`
	Start      time.Time `json:"start"`
	Duration   int64     `json:"duration"`
	State      string    `json:"state"`
	Verdict    string    `json:"verdict,omitempty"`
	Cause      string    `json:"cause,omitempty"`
	ClientSlow bool      `json:"client_slow,omitempty"`
	Service    string    `json:"service,omitempty"`
	Instance   string    `json:"instance,omitempty"`
	Build      string    `json:"build,omitempty"`

	WaitsFor        string `json:"waits_for,omitempty"`
	Culprit         string `json:"culprit,omitempty"`
	CulpritProbable bool   `json:"culprit_probable,omitempty"`
	CulpritID       string `json:"culprit_id,omitempty"`
	HeldUp          int    `json:"held_up,omitempty"`
}

type storedReport struct {
	storedSummary
	storedTables
	View string `json:"view,omitempty"` // that the pprof samples show

	SpanID          string `json:"span_id,omitempty"`
	Method          string `json:"method,omitempty"`
	Route           string `json:"route,omitempty"`
	Path            string `json:"path,omitempty"`
	Host            string `json:"host,omitempty"`
	Threshold       int64  `json:"threshold,omitempty"`
	ThresholdSource string `json:"threshold_source,omitempty"`
	Deadline        int64  `json:"deadline,omitempty"`
	Cancelled       string `json:"cancelled,omitempty"`
	Ticks           int    `json:"ticks,omitempty"`
	TickGap         int64  `json:"tick_gap,omitempty"`

	Lanes    []storedLane      `json:"lanes,omitempty"`
	Critical []intervalRow     `json:"critical,omitempty"`
	Calls    []storedCall      `json:"calls,omitempty"`
	Blames   []storedBlame     `json:"blames,omitempty"`
	Process  storedProcess     `json:"process"`
	Phases   []storedPhase     `json:"phases,omitempty"`
	Tags     map[string]string `json:"tags,omitempty"`
	Logs     []storedLog       `json:"logs,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
}

// storedTables holds what rows refer to by number. Words and stacks count from
// 1, and 0 stands for an empty one.
type storedTables struct {
	Words  []string      `json:"words,omitempty"`
	Frames []storedFrame `json:"frames,omitempty"`
	Stacks [][]int       `json:"stacks,omitempty"` // indexes into Frames, outermost first
}

type storedFrame struct {
	Func    int64  `json:"func,omitempty"` // a word, like File, Module and BuildID
	File    int64  `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Inlined bool   `json:"inlined,omitempty"`
	Module  int64  `json:"module,omitempty"`
	BuildID int64  `json:"build_id,omitempty"`
	Offset  uint64 `json:"offset,omitempty"`
}

// intervalRow is: the gap since the end of the row before, the length, a stack,
// the words state, source, reason and phase, and the counts alike and merged.
type intervalRow [9]int64

// sampleRow is: the value, a stack, and the words state, group and phase.
type sampleRow [5]int64

type storedLane struct {
	Name      string        `json:"name,omitempty"`
	Role      string        `json:"role"`
	ID        uint64        `json:"id,omitempty"`
	Intervals []intervalRow `json:"intervals,omitempty"`
}

type storedBlame struct {
	Wait        int64  `json:"wait,omitempty"` // a stack, like Doing and Released
	Waited      int64  `json:"waited,omitempty"`
	Goroutine   uint64 `json:"goroutine,omitempty"`
	Held        int64  `json:"held,omitempty"`
	Doing       int64  `json:"doing,omitempty"`
	DoingFor    int64  `json:"doing_for,omitempty"`
	Released    int64  `json:"released,omitempty"`
	RequestID   string `json:"request_id,omitempty"`
	RequestName string `json:"request_name,omitempty"`

	Resource string `json:"resource,omitempty"`
	Units    int    `json:"units,omitempty"`
	Taken    int64  `json:"taken,omitempty"` // a stack
	For      int64  `json:"for,omitempty"`
	Ended    int64  `json:"ended,omitempty"`
	Activity string `json:"activity,omitempty"`
	Probable bool   `json:"probable,omitempty"`
}

type storedCall struct {
	Kind    string    `json:"kind"`
	Target  string    `json:"target,omitempty"`
	What    string    `json:"what,omitempty"`
	Count   int       `json:"count"`
	Errors  int       `json:"errors,omitempty"`
	Total   int64     `json:"total"`
	Longest int64     `json:"longest"`
	Spans   []spanRow `json:"spans,omitempty"`
	Profile string    `json:"profile,omitempty"`
}

// spanRow is: the start, the length and the goroutine of one call.
type spanRow [3]int64

type storedProcess struct {
	GCCycles   int   `json:"gc_cycles,omitempty"`
	GCPause    int64 `json:"gc_pause,omitempty"`
	GCAssist   int64 `json:"gc_assist,omitempty"`
	SchedDelay int64 `json:"sched_delay,omitempty"`
	Throttled  int64 `json:"throttled,omitempty"`
	Stalled    int64 `json:"stalled,omitempty"`
	Goroutines int   `json:"goroutines,omitempty"`
	OtherSlow  int   `json:"other_slow,omitempty"`
	Estimated  bool  `json:"estimated,omitempty"`
}

type storedPhase struct {
	Name   string `json:"name"`
	Start  int64  `json:"start"`
	End    int64  `json:"end"`
	SpanID string `json:"span_id,omitempty"`
}

type storedLog struct {
	At      int64  `json:"at"`
	Level   string `json:"level,omitempty"`
	Message string `json:"message,omitempty"`
	Attrs   string `json:"attrs,omitempty"`
}

type storedPeriod struct {
	storedTables
	From     time.Time     `json:"from"`
	To       time.Time     `json:"to"`
	Service  string        `json:"service,omitempty"`
	Instance string        `json:"instance,omitempty"`
	Build    string        `json:"build,omitempty"`
	Groups   []storedGroup `json:"groups,omitempty"`
}

type storedGroup struct {
	Key            string      `json:"key"`
	NormalRequests int64       `json:"normal_requests,omitempty"`
	SlowRequests   int64       `json:"slow_requests,omitempty"`
	NormalTicks    int64       `json:"normal_ticks,omitempty"`
	Normal         []sampleRow `json:"normal,omitempty"`
	Slow           []sampleRow `json:"slow,omitempty"`
	// Durations is varints: the histogram's first bucket, and the counts from there on.
	Durations []byte `json:"durations,omitempty"`
}
