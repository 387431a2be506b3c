// Package incident finds incidents among slow requests. It has no clock and does
// no I/O.
//
// An incident is three or more slow requests of one service, with no gap of more
// than [Gap], that share a culprit or else wait for the same thing. It is never
// stored, but found again from its requests, so every reader of a store sees the same.
package incident

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Gap is the longest time within an incident in which none of its requests runs.
const Gap = 30 * time.Second

const minRequests = 3

// Kind is what like slow requests share. The fields are those of [report.Summary].
type Kind struct {
	Name, Group              string
	Cause, WaitsFor, Culprit string
	CulpritProbable          bool
	Service, Instance, Build string
}

// KindOf returns the kind of a request.
func KindOf(s report.Summary) Kind {
	return Kind{
		Name: s.Name, Group: s.Group, Cause: s.Cause, WaitsFor: s.WaitsFor, Culprit: s.Culprit, CulpritProbable: s.CulpritProbable,
		Service: s.Service, Instance: s.Instance, Build: s.Build,
	}
}

func (k *Kind) wait() string { return cmp.Or(k.WaitsFor, k.Cause) }

// culprit returns the culprit without the function that its request was in.
func (k *Kind) culprit() string {
	const in = " in "
	if i := strings.LastIndex(k.Culprit, in); i > 0 && !strings.Contains(k.Culprit[i+len(in):], " ") {
		return k.Culprit[:i]
	}
	return k.Culprit
}

// Count is a number of like slow requests that have no report.
type Count struct {
	Kind
	First, Last time.Time // the first start and the last end
	Requests    int
}

// Record is one slow request, or a [Count]. It is small, since a query has one
// for each saved request.
type Record struct {
	*Kind             // shared, and never changed
	Start, End int64  // Unix nanoseconds
	Requests   int    // at least 1
	ID         uint64 // of a single request; 0 for a count

	Saved, Running bool
	HeldUpOthers   bool
}

// RecordOf returns the record of a saved request.
func RecordOf(s report.Summary) Record {
	id, _ := strconv.ParseUint(s.ID, 16, 64) // stores refuse other ids
	return Record{
		Kind: new(KindOf(s)), Start: s.Start.UnixNano(), End: s.Start.Add(s.Duration).UnixNano(), Requests: 1,
		ID: id, Saved: true, Running: s.State == report.InProgress, HeldUpOthers: s.HeldUp > 0,
	}
}

// Record returns c as a record.
func (c Count) Record() Record {
	return Record{Kind: new(c.Kind), Start: c.First.UnixNano(), End: c.Last.UnixNano(), Requests: c.Requests}
}

// span is a stretch of time in Unix nanoseconds.
type span struct{ start, end int64 }

// distance is the time between two spans, or 0 if they overlap.
func (a span) distance(b span) time.Duration {
	return time.Duration(max(a.start-b.end, b.start-a.end, 0))
}
