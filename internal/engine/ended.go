package engine

import (
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/sampler/budget"
)

// A shorter request is kept as a possible culprit only if it was seen to hold something.
const minSuspect = 20 * time.Millisecond

// owner is the engine as its registry sees it.
type owner Engine

// Ended runs on the request path for every request.
func (own *owner) Ended(r *request.Request, o request.Outcome) {
	e := (*Engine)(own)
	if o.Skipped || e.closed.Load() {
		return
	}
	duration := o.End - r.Start()
	e.recorder.Finished(r, o.End)
	route := e.routes.Of(r, o.Route)
	r.LeaveNote(route.Note(o.End))
	if !o.Grouped {
		o.Group = route.Name
	}
	group := route.Group(e.groups, o.Group, o.Slow)
	if !o.Slow {
		route.AddNormal(duration)
		group.AddNormal(duration)
		if r.Suspected() || o.Recorded && duration >= minSuspect && e.sampler.IsBusy(o.End) {
			e.pipeline.Suspect(r)
		}
		return
	}
	route.AddSlow(o.End)
	e.budget.Spend(budget.Measure(func() {
		if span := r.Span(); span != nil {
			e.annotate(span, r, true)
		}
		e.pipeline.Slow(r, group)
	}))
}

func (e *Engine) link(id string) string { return e.settings.BaseURL + "/requests/" + id }
