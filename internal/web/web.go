// Package web serves /profiles: the routes, their parameters, and who may ask.
package web

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

// Config is what the routes read from. Only Store is required.
type Config struct {
	Store store.Reader
	// Live returns the requests running now, oldest first.
	Live   func() []report.Summary
	Status func() stats.Snapshot

	// Authorize decides who is served. If it is nil, that is a [Loopback]
	// client whose request is not Public.
	Authorize func(*http.Request) bool
	// Public reports whether a request came through tailprof's own middleware.
	Public func(*http.Request) bool

	// Documents are profiles from other tools, listed on the overview.
	Documents []*document.Document

	// App says which frames are the application's.
	App stack.App

	Service string
	Stats   *stats.Set
	Logger  *slog.Logger
	Now     func() time.Time
}

const (
	// queryTimeout bounds the time that one query may hold its turn.
	queryTimeout = time.Minute
	// extraTimeout bounds a look-up that only adds to an answer, which goes out without it.
	extraTimeout = 5 * time.Second
)

type handler struct {
	Config
	// Running requests have a gate of their own, so that a slow store cannot hide them.
	storeGate, liveGate *gate
	refused, failed     *atomic.Int64
	logging             rate.Sometimes
}

// warn logs, but not so often that a client could flood the log.
func (h *handler) warn(message string, args ...any) {
	h.logging.Do(func() { h.Logger.Warn("tailprof: "+message, args...) })
}

// NewCounters adds the handler's counters to set, unless they are there.
func NewCounters(set *stats.Set) (busy, refused, failed *atomic.Int64) {
	return set.Counter("dropped_queries", "Queries of /profiles turned away because too many were waiting."),
		set.Counter("queries_refused", "Queries of /profiles from clients that may not read it."),
		set.Counter("queries_failed", "Queries of /profiles that could not be answered.")
}

// New returns the handler for /profiles, which works under any prefix.
func New(c Config) http.Handler {
	if c.Stats == nil {
		c.Stats = new(stats.Set)
	}
	if c.Logger == nil {
		c.Logger = slog.Default()
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	busy, refused, failed := NewCounters(c.Stats)
	return &handler{
		Config:    c,
		logging:   rate.Sometimes{First: 10, Interval: time.Minute},
		storeGate: newGate(busy),
		liveGate:  newGate(busy),
		refused:   refused,
		failed:    failed,
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := h.newExchange(w, r)
	var err error
	if panicked := safe.Call(func() error { err = h.serve(x); return nil }); panicked != nil {
		err = panicked
	}
	if err != nil && r.Context().Err() == nil {
		h.explain(x, err)
	}
}

func (h *handler) serve(x *exchange) error {
	if x.route == loginRoute && x.r.Method == http.MethodPost {
		return h.login(x)
	}
	if _, err := h.admit(x, x.r); err != nil {
		return err
	}
	if x.r.Method != http.MethodGet && x.r.Method != http.MethodHead {
		x.w.Header().Set("Allow", "GET, HEAD")
		return &problem{status: http.StatusMethodNotAllowed, text: "Profiles can only be read: use GET."}
	}
	if x.params.err != nil {
		return x.params.err
	}
	switch x.route {
	case outsideRoute:
		if x.format == "" && !Loopback(x.r) {
			// Behind a proxy's prefix, only the browser knows where "profiles/" would lead.
			return limited(h.storeGate, x, h.list)
		}
		return x.redirect("profiles/", x.r.URL.RawQuery)
	case loginRoute:
		return x.redirect("", "")
	case assetRoute:
		return asset(x)
	case statusRoute:
		return h.status(x)
	case liveRoute:
		return limited(h.liveGate, x, h.live)
	case listRoute:
		return limited(h.storeGate, x, h.list)
	case requestRoute:
		return limited(h.storeGate, x, h.request)
	case groupsRoute:
		return limited(h.storeGate, x, h.groups)
	case incidentsRoute:
		if x.arg != "" {
			return limited(h.storeGate, x, h.incident)
		}
		return limited(h.storeGate, x, h.incidents)
	case fileRoute:
		return limited(h.storeGate, x, h.file)
	}
	return notFound("There is no such page.",
		"The routes are /, /requests/{id}, /incidents, /live, /groups and /status, below /profiles or wherever it is mounted.")
}

// limited runs a route in its turn, for a bounded time.
func limited(g *gate, x *exchange, route func(*exchange) error) error {
	leave, err := g.enter(x.ctx)
	if err != nil {
		return err
	}
	defer leave()
	var cancel context.CancelFunc
	x.ctx, cancel = context.WithTimeout(x.ctx, queryTimeout)
	defer cancel()
	return route(x)
}

func asset(x *exchange) error {
	a, ok := ui.Asset(x.arg)
	if !ok {
		return notFound(fmt.Sprintf("There is no asset %q.", safe.Clip(x.arg, maxEcho)))
	}
	// During a rollout another replica may have named a version that this one lacks.
	if x.params.text("v") == a.Version {
		x.w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	return x.send(http.StatusOK, a.ContentType, []byte(a.Text))
}
