package engine

import (
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/sampler/budget"
)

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
	if !o.Grouped {
		o.Group = route.Name
	}
	group := route.Group(e.groups, o.Group, o.Slow)
	if !o.Slow {
		route.AddNormal(duration)
		group.AddNormal(duration)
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
