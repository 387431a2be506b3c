package request

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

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
		Start: time.Unix(0, r.wallStart), Duration: max(r.Age(), 1), State: report.InProgress,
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

// Observe returns what is known of the request now, but for what only the
// recorder and the process know.
func (r *Request) Observe() *evidence.Observation {
	o, bag := r.observeFacts()
	r.addAnnotations(o)
	o.Calls, o.Resources = r.Calls(), r.ResourceWaits()
	for _, s := range bag.read(o, math.MaxInt) {
		o.Samples = append(o.Samples, s.Named())
	}
	return o
}

// The size of a brief observation.
const (
	briefSamples    = 32
	briefGoroutines = 8 // in each
)

// ObserveBriefly is Observe with only so much as a verdict needs, and of a size
// that the request's own goroutine can afford.
func (r *Request) ObserveBriefly() *evidence.Observation {
	o, bag := r.observeFacts()
	for _, s := range bag.read(o, briefSamples) {
		s.Goroutines = slices.DeleteFunc(slices.Clone(s.Goroutines[:min(len(s.Goroutines), briefGoroutines)]), func(g evidence.Goroutine) bool { return g.Role == report.Thread })
		o.Samples = append(o.Samples, s.Sample)
	}
	return o
}

func (r *Request) observeFacts() (*evidence.Observation, *Bag) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := &evidence.Observation{Start: r.start, Handler: r.handler.ID}
	rep := &o.Facts
	rep.Summary, rep.Method, rep.Route, rep.Path = r.summary(), r.method, r.knownRoute(), safe.Clip(r.path, maxPath)
	if r.spanID.IsValid() {
		rep.SpanID = r.spanID.String()
	}
	if threshold := r.Threshold(); threshold != never {
		rep.Threshold = threshold
	}
	rep.Deadline, _ = r.timeToDeadline()
	if r.detail == nil {
		return o, nil
	}
	return o, r.detail.bag
}

func (r *Request) addAnnotations(o *evidence.Observation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, rep := r.detail, &o.Facts
	if rep.ThresholdSource = r.thresholdSource(); d == nil {
		return
	}
	rep.Cancelled, rep.Tags, rep.Logs = d.cancelled, maps.Clone(d.annotations.tags), slices.Clone(d.annotations.logs)
	o.Attachments = slices.Clone(d.attached.goroutines)
	clip := func(p report.Phase) report.Phase {
		p.Start = min(max(p.Start, 0), rep.Duration)
		p.End = min(max(p.End, p.Start), rep.Duration)
		return p
	}
	for _, p := range d.annotations.phases {
		p.Phase = clip(p.Phase)
		o.Phases, rep.Phases = append(o.Phases, p), append(rep.Phases, p.Phase)
	}
	for _, p := range d.annotations.spans {
		rep.Phases = append(rep.Phases, clip(p))
	}
	slices.SortStableFunc(rep.Phases, func(a, b report.Phase) int { return cmp.Compare(a.Start, b.Start) })
	if d.annotations.lost > 0 {
		rep.Notes = append(rep.Notes, fmt.Sprintf("%d tags, phases or spans were past the request's cap.", d.annotations.lost))
	}
}

// read adds the bag's facts to o, and returns its samples. If they are more than
// limit, it returns those at so many evenly spaced instants. It is safe on nil.
func (b *Bag) read(o *evidence.Observation, limit int) (samples []Sample) {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	rep, during := &o.Facts, o.Range()
	o.Censuses = slices.Clone(b.censuses)
	if len(b.samples) > limit {
		step := during.Duration()/time.Duration(limit) + 1
		for from := during.From; from < during.To; from += step {
			at := from + step/2
			if i := sort.Search(len(b.samples), func(i int) bool { return b.samples[i].To > at }); i < len(b.samples) && b.samples[i].From <= at {
				samples = append(samples, b.samples[i])
				samples[len(samples)-1].Range = evidence.Range{From: from, To: from + step}
			}
		}
		return samples
	}
	if limit == math.MaxInt {
		o.Children = slices.Sorted(maps.Keys(b.children))
	}
	for _, s := range b.samples {
		rep.TickGap += s.Intersect(during).Duration() / time.Duration(b.taken)
	}
	if rep.Ticks = b.taken; b.thinned {
		rep.Notes = append(rep.Notes, "The request outgrew its bag of samples, so neighbouring ones were joined: the total is right, the detail is coarser.")
	}
	if b.left > 0 {
		rep.Notes = append(rep.Notes, fmt.Sprintf("Samples left out up to %d of the request's goroutines, which were past Config.MaxGoroutines.", b.left))
	}
	return slices.Clone(b.samples)
}

// Named returns the sample with its native frames.
func (s *Sample) Named() evidence.Sample {
	named := s.Sample
	if s.Native != nil {
		named.Goroutines = slices.Clone(s.Goroutines)
	}
	for i, native := range s.Native {
		if g := &named.Goroutines[i]; native != nil {
			g.Stack = slices.Concat(g.Stack, native.Frames())
		}
	}
	return named
}
