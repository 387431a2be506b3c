package engine

import (
	"net/http"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/web"
)

// Handler serves /profiles.
func (e *Engine) Handler() http.Handler {
	if e.Off() {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "tailprof is switched off in this process (TAILPROF=off).", http.StatusServiceUnavailable)
		})
	}
	return e.handler
}

func (e *Engine) newHandler(service string) http.Handler {
	pages := web.New(web.Config{
		Store: e.pipeline.Reader(e.storage.reader), Live: e.pipeline.Live, Status: e.stats.Snapshot,
		Authorize: e.settings.Authorize, Public: func(r *http.Request) bool { return served(r) != nil },
		App: e.settings.AppPackages, Service: service, Stats: &e.stats, Logger: e.settings.Logger,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if req := served(r); req != nil {
			req.Skip()
		}
		pages.ServeHTTP(w, r)
	})
}

// served returns the request that the middleware made of r, or nil.
func served(r *http.Request) *request.Request {
	if req := request.From(r.Context()); req != nil && req.Kind() == request.HTTP {
		return req
	}
	return nil
}
