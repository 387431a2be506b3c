package request

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// Record is a copy of what is known of a request at one moment.
type Record struct {
	// Report has the facts, but no lanes and no verdict.
	Report     *report.Report
	Start, End clock.Time
	Runs       []Run // within Start and End, in order
	// Glanced is Runs with glances at the handler in between, or nil without any.
	Glanced []Run
	Phases  []Phase // child contexts only
}

// Summary returns the request's summary so far, without a verdict.
func (r *Request) Summary() report.Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.summary()
}

func (r *Request) summary() report.Summary {
	// Once, so that every report of the request has the same start.
	if r.wallStart == 0 {
		r.wallStart = clock.Wall(r.start).UnixNano()
	}
	s := report.Summary{
		ID: r.ID(), Name: Name(r.kind, r.method, r.knownRoute()), Group: r.group, Status: r.status,
		Start: time.Unix(0, r.wallStart), Duration: max(r.age(), 1), State: report.InProgress,
	}
	if !r.grouped {
		s.Group = s.Name
	}
	if r.readTraceparent(); r.traceID.IsValid() {
		s.TraceID = r.traceID.String()
	}
	if r.ended.Load() {
		s.Duration, s.State = r.end-r.start, report.Done
		if r.kind == HTTP && r.status == "" {
			s.Status = "200" // what net/http sends unless it is told otherwise
		}
	}
	return s
}

// Record copies the request.
func (r *Request) Record() Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.more()
	rep := &report.Report{
		Summary: r.summary(), Method: r.method, Route: r.knownRoute(), Path: safe.Clip(r.path, maxPath),
		Cancelled: d.cancelled, Ticks: d.finest().ticks,
		Tags: maps.Clone(d.annotations.tags), Logs: slices.Clone(d.annotations.logs), Notes: d.notes(),
	}
	if r.spanID.IsValid() {
		rep.SpanID = r.spanID.String()
	}
	rep.Threshold, rep.ThresholdSource = r.explainThreshold()
	rep.Deadline, _ = r.timeToDeadline()

	rec := Record{Report: rep, Start: r.start, End: r.start + rep.Duration}
	rec.Runs = d.bag.until(rec.End)
	finest := rec.Runs
	if d.glanced != nil {
		rec.Glanced = d.glanced.until(rec.End)
		finest = rec.Glanced
	}
	if rep.Ticks > 0 {
		for _, run := range finest {
			rep.TickGap += run.To - run.From
		}
		rep.TickGap /= clock.Time(rep.Ticks)
	}
	clip := func(p report.Phase) report.Phase {
		p.Start = min(max(p.Start, 0), rep.Duration)
		p.End = min(max(p.End, p.Start), rep.Duration)
		return p
	}
	for _, p := range d.annotations.phases {
		p.Phase = clip(p.Phase)
		rec.Phases, rep.Phases = append(rec.Phases, p), append(rep.Phases, p.Phase)
	}
	for _, p := range d.annotations.spans {
		rep.Phases = append(rep.Phases, clip(p))
	}
	slices.SortStableFunc(rep.Phases, func(a, b report.Phase) int { return cmp.Compare(a.Start, b.Start) })
	return rec
}

// finest returns the bag that has every sample.
func (d *detail) finest() *bag { return cmp.Or(d.glanced, &d.bag) }

func (d *detail) notes() (notes []string) {
	if d.glanced != nil {
		notes = append(notes, fmt.Sprintf("Snapshots of all goroutines were too dear for the full rate: of the %d samples, %d saw the handler alone, and its stack only while it waited.",
			d.glanced.ticks, d.glanced.ticks-d.bag.ticks))
	}
	if d.bag.thinned || d.finest().thinned {
		notes = append(notes, "The request outgrew its sample bag, so neighbouring ticks were joined: the total is right, the detail is coarser.")
	}
	if d.bag.left > 0 {
		notes = append(notes, fmt.Sprintf("Ticks left out up to %d of the request's goroutines, which were past Config.MaxGoroutines.", d.bag.left))
	}
	if d.annotations.lost > 0 {
		notes = append(notes, fmt.Sprintf("%d tags, phases or spans were past the request's cap.", d.annotations.lost))
	}
	return notes
}
