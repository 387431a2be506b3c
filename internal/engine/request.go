package engine

import (
	"context"

	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/header/profilelink"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
)

// Begin starts a request on the calling goroutine, which the caller then marks
// with Enter. The engine must not be Off.
func (e *Engine) Begin(ctx context.Context, spec *request.Spec) *request.Request {
	r := e.registry.Begin(ctx, spec)
	if e.groupBy != nil {
		e.group(r)
	}
	return r
}

// Owns reports whether r is a request of this engine.
func (e *Engine) Owns(r *request.Request) bool { return r != nil && r.Registry() == e.registry }

// ReadsHeaders reports whether a request's Spec needs its Header.
func (e *Engine) ReadsHeaders() bool { return e.groupBy != nil }

// End stops judging a request. Any goroutine may call it, and more than once.
func (e *Engine) End(r *request.Request) {
	if e.groupBy != nil && !r.Ended() && label.GoroutineID() == r.Goroutine() {
		e.group(r)
	}
	r.End()
}

// Do runs a job as a request.
func (e *Engine) Do(ctx context.Context, name string, job func(context.Context) error) (err error) {
	if e.Off() {
		return job(ctx)
	}
	r := e.Begin(ctx, &request.Spec{Kind: request.Job, Method: "job", Route: name})
	defer r.Enter(ctx).Restore()
	status := StatusPanic
	defer func() {
		r.SetStatus(status, status == StatusPanic)
		e.End(r)
	}()
	request.Handle(func() { err = job(r.Context()) })
	if status = "ok"; err != nil {
		status = "error"
	}
	return err
}

// StatusPanic is the status of a request whose handler did not return.
const StatusPanic = "panic"

func noHeader(string) string { return "" }

func (e *Engine) group(r *request.Request) {
	route := r.Route()
	req := grouping.Request{Name: e.routes.Of(r, route).Name, Method: r.Method(), Route: route, Path: r.Path(), Header: r.Header()}
	if req.Header == nil {
		req.Header = noHeader
	}
	key := req.Name
	if err := safe.Call(func() error { key = e.groupBy(req); return nil }); err != nil {
		e.groupPanics.Add(1)
		e.pipeline.Fault("in Config.GroupBy", err)
	}
	r.SetGroup(key)
}

// LinkIfSlow returns the link to send to the caller of a running request that is
// slow by now, and otherwise "".
func (e *Engine) LinkIfSlow(r *request.Request) string {
	if r.Ended() || e.closed.Load() || !r.Overdue() {
		return ""
	}
	return profilelink.Clean(e.link(r.ID()))
}
