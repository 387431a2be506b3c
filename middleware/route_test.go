package middleware_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
)

var everythingIsSlow = tailprof.Config{SLA: time.Nanosecond, Timeline: tailprof.TimelineOff}

type wrapper = func(http.Handler) http.Handler

func copying(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, r.WithContext(r.Context())) })
}

func passing(next http.Handler) http.Handler { return http.HandlerFunc(next.ServeHTTP) }

func serveMux(h http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /orders/{id}", h)
	return mux
}

func chiRouter(h http.Handler, outer, inner wrapper) http.Handler {
	r := chi.NewRouter()
	r.Use(outer)
	r.Route("/orders", func(r chi.Router) {
		r.Use(inner)
		r.Method(http.MethodGet, "/{id}", h)
	})
	return r
}

func TestRoutes(t *testing.T) {
	rig := proftest.Start(t, everythingIsSlow)
	ours := middleware.HTTP(rig.Profiler)
	var running string
	h := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { running = rig.List("/live")[0].Name })
	const route, none = "GET /orders/{id}", "GET (no route)"
	mux, router := serveMux(h), chiRouter(h, passing, passing)
	mounted := http.NewServeMux()
	mounted.Handle("/orders/", mux)
	for name, c := range map[string]struct {
		handler        http.Handler
		running, ended string
	}{
		"around ServeMux":            {ours(mux), route, route},
		"inside ServeMux":            {serveMux(ours(h)), route, route},
		"around nested ServeMuxes":   {ours(mounted), "GET /orders/", route},
		"before other middleware":    {ours(passing(mux)), none, route},
		"before a copy":              {ours(copying(mux)), none, none},
		"before a copy, with router": {middleware.HTTP(rig.Profiler, middleware.WithRouter(mux))(copying(mux)), route, route},
		"around chi":                 {ours(router), route, route},
		"chi as an option":           {middleware.HTTP(rig.Profiler, middleware.WithRouter(router))(passing(router)), route, route},
		"in chi's Use":               {chiRouter(h, ours, copying), route, route},
		"in a chi sub-router's Use":  {chiRouter(h, passing, ours), route, route},
		"twice":                      {ours(copying(ours(mux))), route, route},
		"named by the handler":       {ours(setRoute("/orders/:id", mux)), "GET /orders/:id", "GET /orders/:id"},
	} {
		c.handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/7?card=4111", nil))
		rep := rig.Next()
		if running != c.running || rep.Name != c.ended || rep.Group != c.ended || rep.Path != "/orders/7" {
			t.Errorf("%s: %q while running, then %q in group %q with path %q", name, running, rep.Name, rep.Group, rep.Path)
		}
	}
	if n := rig.Figure("slow_requests"); n != 12 {
		t.Errorf("%v requests were counted", n)
	}
}

func setRoute(route string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		execctx.From(r.Context()).SetRoute(route)
		next.ServeHTTP(w, r)
	})
}

func TestOuterMiddlewareGetsThePattern(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	r := httptest.NewRequest(http.MethodGet, "/orders/7", nil)
	middleware.HTTP(rig.Profiler)(serveMux(http.NotFoundHandler())).ServeHTTP(httptest.NewRecorder(), r)
	if r.Pattern != "GET /orders/{id}" {
		t.Errorf("the pattern is %q", r.Pattern)
	}
}

func TestSLAAndSkipOptions(t *testing.T) {
	rig := proftest.Start(t, everythingIsSlow)
	mux := http.NewServeMux()
	for _, pattern := range []string{"/report", "GET /export", "POST /export", "/health", "/poll", "/strict"} {
		mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			switch c := execctx.From(r.Context()); r.URL.Path {
			case "/poll":
				c.Skip()
			case "/strict":
				c.SetSLA(time.Nanosecond)
			}
		})
	}
	h := middleware.HTTP(rig.Profiler,
		middleware.WithSLA("/report", time.Hour), middleware.WithSLA("get /export", time.Hour), middleware.WithSLA("/strict", time.Hour),
		middleware.WithSkip(func(r *http.Request) bool { return r.URL.Path == "/health" }))(mux)
	for _, request := range []string{"GET /report", "GET /export", "POST /export", "GET /health", "GET /poll", "GET /strict"} {
		method, path, _ := strings.Cut(request, " ")
		h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, path, nil))
	}
	slow := map[string]bool{rig.Next().Name: true, rig.Next().Name: true}
	if !slow["POST /export"] || !slow["GET /strict"] || rig.Figure("slow_requests") != 2 {
		t.Errorf("slow: %v", slow)
	}
	if groups := rig.Groups(); len(groups) != 4 || groups["GET /report"] != 1 {
		t.Errorf("groups: %v", groups)
	}
}

func TestScannerLeavesRealRoutesTheirGroups(t *testing.T) {
	for name, groupBy := range map[string]grouping.Func{
		"route": nil, "method": grouping.ByMethod, "path": func(r grouping.Request) string { return r.Path + r.Header("Tenant") },
	} {
		rig := proftest.Start(t, tailprof.Config{SLA: time.Hour, GroupBy: groupBy, MaxGroups: 40})
		h := middleware.HTTP(rig.Profiler)(serveMux(http.NotFoundHandler()))
		const probes = 20000
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		for i := range probes {
			r.Method, r.URL.Path = fmt.Sprint("M", i), fmt.Sprint("/probe/", i)
			h.ServeHTTP(httptest.NewRecorder(), r)
		}
		r = httptest.NewRequest(http.MethodGet, "/orders/7", nil)
		r.Header.Set("Tenant", "+acme")
		h.ServeHTTP(httptest.NewRecorder(), r)

		groups, total := rig.Groups(), 0
		for _, n := range groups {
			total += n
		}
		want := map[string]string{"route": "GET /orders/{id}", "method": "GET", "path": "/orders/7+acme"}[name]
		if len(groups) > 40 || groups[want] != 1 || total != probes+1 || (groups["(overflow)"] > 0) != (name == "path") {
			t.Errorf("by %s: %v", name, groups)
		}
	}
}

func outlastTheTimeout() { time.Sleep(300 * time.Millisecond) }

func TestTimeoutHandlerInsideAndOutside(t *testing.T) {
	for name, status := range map[string]string{"inside": "503", "outside": "202"} {
		t.Run(name, func(t *testing.T) {
			rig := proftest.Start(t, tailprof.Config{SLA: 100 * time.Millisecond, GroupBy: grouping.ByRoute})
			// The time is up when the handler has been seen.
			var expire context.CancelFunc
			timeout := func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					var ctx context.Context
					ctx, expire = context.WithCancel(r.Context())
					http.TimeoutHandler(next, time.Hour, "").ServeHTTP(w, r.WithContext(ctx))
				})
			}
			answered, took := make(chan struct{}), make(chan time.Duration)
			h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				seen := rig.Dwell("outlastTheTimeout", outlastTheTimeout)
				time.AfterFunc(0, expire) // as with a deadline, it is not the handler that ends the wait
				<-answered
				execctx.From(r.Context()).SetTag("late", "yes")
				w.WriteHeader(http.StatusAccepted)
				took <- seen
			})
			ours := middleware.HTTP(rig.Profiler)
			service := timeout(ours(serveMux(h)))
			if name == "inside" {
				service = chiRouter(h, ours, timeout)
			}
			proftest.Get(t, proftest.Serve(t, service)+"/orders/7")
			close(answered)
			seen, rep := <-took, rig.Next()
			if rep.Name != "GET /orders/{id}" || rep.Status != status {
				t.Errorf("%s ended with %s", rep.Name, rep.Status)
			}
			if err := proftest.Covers(rep, "the handler", proftest.Under(rep.Profile(report.CriticalView), "outlastTheTimeout"), seen); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestTraceparent(t *testing.T) {
	const traceID, spanID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	rig := proftest.Start(t, everythingIsSlow)
	url := rig.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := execctx.From(context.WithoutCancel(r.Context()))
		fmt.Fprint(w, c.TraceID(), "-", c.SpanID())
	}))
	const ids = traceID + "-" + spanID
	for header, valid := range map[string]bool{"00-" + ids + "-00": true, strings.ToUpper("00-" + ids + "-01"): true, "00-" + ids: false, "junk": false} {
		status, body := proftest.Get(t, url, "traceparent", header)
		rep := rig.Next()
		if status != http.StatusOK || (body == ids) != valid || (rep.TraceID+"-"+rep.SpanID == ids) != valid {
			t.Errorf("%s: the handler saw %s, and the report has %q", header, body, rep.TraceID)
		}
	}
}
