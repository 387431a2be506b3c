// Package store says how reports are kept and found again.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

// Errors that callers tell apart.
var (
	ErrNotFound  = errors.New("no such request")
	ErrBadCursor = errors.New("not a cursor that this server gave out")
)

// Filter narrows a query. A zero field matches everything.
type Filter struct {
	Group                    *string // a pointer, since the empty key is a group
	Service, Instance, Build string
	From, To                 time.Time // of a request's start; To is exclusive
}

// Query asks for a page of requests.
type Query struct {
	Filter
	Min    time.Duration
	Search string // part of a request's name, verdict or culprit, or of a call or function, in any case
	Route  string // a request's name, with or without its method
	// Incident keeps only the requests of an incident from [FindIncident].
	Incident *incident.Incident
	Limit    int    // at least 1
	Cursor   string // a Page's Next
}

// Page is a list of requests.
type Page struct {
	Requests []report.Summary
	Next     string   // empty on the last page
	Warnings []string // what could not be read
}

// Groups is the sum of the periods that overlap a time range.
type Groups struct {
	*period.Period
	Warnings []string // what could not be read
}

// Reader finds reports. It is safe for concurrent use, stops when its context
// ends, and returns what it can with a warning where a part is unreadable.
type Reader interface {
	// List returns saved requests, newest first by start, then by id.
	List(ctx context.Context, q Query) (Page, error)
	// Find returns the requests with this lower-case id or trace id, slowest
	// first. A miss is an empty page.
	Find(ctx context.Context, id string) (Page, error)
	// Load returns the report behind a summary that this Reader gave out, or
	// ErrNotFound if it has gone since.
	Load(ctx context.Context, s report.Summary) (*report.Report, error)
	// Groups returns the groups' counts, and their samples only if f.Group is set.
	Groups(ctx context.Context, f Filter) (Groups, error)
	// Records returns what incidents are made of: at least what matches f.
	Records(ctx context.Context, f Filter) (Records, error)
}

// Store is the local store. It is safe for concurrent use.
type Store interface {
	Reader
	// SaveReport keeps r in place of any earlier report of the same request.
	// When it returns nil, the report survives the death of the process.
	SaveReport(r *report.Report) error
	// SaveEncoded is SaveReport for a caller that has pproffmt.EncodeReport(r) already.
	SaveEncoded(r *report.Report, file []byte) error
	// SaveCounts adds slow requests that will have no report. Each call writes one
	// small file. After an error they are still held, and the next call saves them.
	SaveCounts(counts []incident.Count) error
	// Discard removes the partial report of a request that will have no final one.
	Discard(id string)
	SavePeriod(p *period.Period) error
	Close() error
}
