package engine

import (
	"net/http"
	"sync"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/web"
)

// pages are built on first use, so that the linker leaves them out of a program
// that never serves them. Their templates would also keep it from dropping any
// exported method of the whole program.
type pages struct {
	service string
	once    sync.Once
	handler http.Handler
}

// Handler serves /profiles.
func (e *Engine) Handler() http.Handler {
	if e.Off() {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "tailprof is switched off in this process (TAILPROF=off).", http.StatusServiceUnavailable)
		})
	}
	e.pages.once.Do(func() { e.pages.handler = e.newHandler(e.pages.service) })
	return e.pages.handler
}

func (e *Engine) newHandler(service string) http.Handler {
	site := web.New(web.Config{
		Store: e.pipeline.Reader(e.storage.reader), Live: e.pipeline.Live, Status: e.stats.Snapshot,
		Authorize: e.settings.Authorize, Public: func(r *http.Request) bool { return served(r) != nil },
		App: e.settings.AppPackages, Service: service, Stats: &e.stats, Logger: e.settings.Logger,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if req := served(r); req != nil {
			req.Skip()
		}
		site.ServeHTTP(w, r)
	})
}

// served returns the request that the middleware made of r, or nil.
func served(r *http.Request) *request.Request {
	if req := request.From(r.Context()); req != nil && req.Kind() == request.HTTP {
		return req
	}
	return nil
}
