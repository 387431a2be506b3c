package apps

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/middleware"
)

// withCaddy is called once, before Caddy runs: the profiler outlasts its reloads.
// Then put {"handler": "tailprof", "route": "/api/*"} first in a route.
func withCaddy(prof *tailprof.Profiler) {
	caddy.RegisterModule(caddyHandler{profiled: middleware.HTTP(prof)})
}

type caddyHandler struct {
	Route    string `json:"route"` // Caddy's matchers leave no pattern on the request
	profiled func(http.Handler) http.Handler
}

func (h caddyHandler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.tailprof", New: func() caddy.Module { return &caddyHandler{profiled: h.profiled} }}
}

func (h caddyHandler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) (err error) {
	h.profiled(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		execctx.From(r.Context()).SetRoute(h.Route)
		// Caddy writes an error's status only after every handler has returned.
		if err = next.ServeHTTP(w, r); err != nil {
			failure, _ := errors.AsType[caddyhttp.HandlerError](err)
			execctx.From(r.Context()).SetStatus(strconv.Itoa(cmp.Or(failure.StatusCode, 500)))
		}
	})).ServeHTTP(w, r)
	return err
}
