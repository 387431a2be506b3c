// Package document is what the codecs read and write.
package document

import (
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Document is a profile with what is known about it.
type Document struct {
	Title   string
	Profile *report.Profile // never nil

	// Summary and Origin say, of a merged profile, what a Report says of itself.
	Summary string
	Origin  Origin

	// Report is set where Profile is View of one request.
	Report *report.Report
	View   report.View
	// Callees served the Report's calls, slowest first.
	Callees []Callee

	// Period is set where the file that was read is a periodic dump.
	Period *period.Period

	// Base is set for a comparison, and is on the same scale as Profile.
	Base *report.Profile

	// ByGroup asks formats that have no place for a sample's group to show it
	// as the outermost frame.
	ByGroup bool

	// Measure is set where the values are neither wall-clock time nor samples.
	Measure Measure

	// App says which frames are the application's.
	App stack.App

	Notes []string // what a reader should know about the numbers
	Width int      // of an SVG, in pixels; 0 means the default
}

// Origin is where requests ran. An empty field is unknown, or not the same for all.
type Origin struct{ Service, Instance, Build string }

// Measure is a sample type of pprof.
type Measure struct{ Type, Unit string }

// CPUTime is the measure of a profile of time on a CPU.
var CPUTime = Measure{"cpu", "nanoseconds"}

// CPU reports whether the values are time on a CPU, not wall-clock time.
func (d *Document) CPU() bool { return d.Measure == CPUTime }

// OfReport returns the document for one view of a request.
func OfReport(r *report.Report, v report.View) *Document {
	return &Document{Title: r.Name, Profile: r.Profile(v), Report: r, View: v}
}
