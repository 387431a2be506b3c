package engine

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
)

// ByHand is the public Request.
type ByHand struct {
	Method, Route, Path string
	Header              func(name string) string
}

// maxCopied is more than a request keeps of any text.
const maxCopied = 1024

// copied is for servers such as fasthttp, whose strings change when a buffer is reused.
func copied(s string) string { return strings.Clone(safe.Clip(s, maxCopied)) }

// BeginByHand starts a request and marks the calling goroutine.
func (e *Engine) BeginByHand(ctx context.Context, in ByHand) (context.Context, func(status string)) {
	if e.Off() {
		return ctx, func(string) {}
	}
	spec := request.Spec{Kind: request.Job, Method: "job", Route: copied(in.Route), Path: copied(in.Path)}
	if in.Method != "" {
		spec.Kind, spec.Method = request.HTTP, copied(KnownMethod(strings.ToUpper(in.Method)))
	}
	var headers Headers
	if in.Header != nil {
		headers.Lend(func(name string) string { return copied(in.Header(name)) })
		spec.Header, spec.Traceparent = headers.Get, headers.Get("traceparent")
	}
	r := e.Begin(ctx, &spec)
	r.NoteEntry()
	labels := r.Enter(ctx)
	var ended atomic.Bool
	return r.Context(), func(status string) {
		if ended.Swap(true) {
			return
		}
		if label.GoroutineID() == r.Goroutine() {
			defer labels.Restore()
		}
		r.SetStatus(copied(status), false)
		e.End(r)
		headers.Return()
	}
}
