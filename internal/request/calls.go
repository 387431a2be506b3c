package request

import (
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// outside is a request's calls, and its waits for resources.
type outside struct{}

// Calls returns the request's calls so far.
func (r *Request) Calls() []report.Call { return nil }

// ResourceWaits returns the request's waits for resources so far.
func (r *Request) ResourceWaits() []evidence.ResourceWait { return nil }
