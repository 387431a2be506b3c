// Package evidence is what the sources saw of a request, as plain data.
package evidence

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/report"
)

// Call is a request's like calls.
type Call struct {
	report.Call
	// Declared reports that the application or its tracing said so, and any wait inside
	// is the call's. A wrapper's may be rows or a body that are open during other waits.
	Declared bool
}

// ResourceWait is a request's waits for one thing whose holders are on record:
// an execctx.Resource, a wrapped pool, or a lock inside a database.
type ResourceWait struct {
	Resource string   // its name, such as "orders-db"
	Noun     string   // what a verdict calls one unit, such as "a connection" or "a row lock"; empty for Resource
	Units    int      // how many there are; 0 if unknown
	Waits    []Range  // in order; one that goes on ends at the present
	Holders  []Holder // the most time held first
	// Partial reports that some holds during the waits are no longer on record, so
	// a holder's share is one of Units times the waits, not of the holders' sum.
	Partial bool
}

// Holder is the holds of a resource with the same request name and place, as far
// as they overlap the waits.
type Holder struct {
	Name      string       // of the request, or of a holder outside the process; empty if it is neither
	RequestID string       // of the longest hold
	Goroutine uint64       // that took the longest hold
	Taken     report.Stack // where; nil if unknown
	// Session is set for a holder outside the process, such as "pid 4711, idle in
	// transaction". Call is then its current or last statement.
	Session string

	Held    time.Duration // during the waits, summed over all units
	Longest time.Duration // the whole length of the longest hold, so far
	Units   int           // held near the end of the longest wait
	Ended   clock.Time    // when the longest hold's request ended, if it did so while it held; or 0
	Own     bool          // the waiting request is one of these holders

	// What the longest hold's request was doing then, or for most of a hold that is over.
	Call   *report.Call // the call in flight, with Kind, Target and What; or nil
	Doing  Goroutine    // its handler, where that was sampled; filled in by package capture
	Awaits string       // the name of the resource that it was waiting for; or empty
	// Deadlock reports that no holder of the resource can go on, since each waits
	// for a resource of which the same is true.
	Deadlock bool
}
