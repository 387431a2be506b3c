// Package proftest runs a profiler for tests, through its public API.
package proftest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

// Patience is how long a test waits for what should come at once.
const Patience = 30 * time.Second

// Rig is a profiler with a server for its pages. It ends with the test, and
// checks every report's invariants.
type Rig struct {
	*tailprof.Profiler
	Dir   string
	Pages string // the URL of /profiles

	t       testing.TB
	reports chan *report.Report
	log     lockedBuffer
}

// Start returns a rig. It fills in Dir, Logger and BaseURL if they are not set.
func Start(t testing.TB, config tailprof.Config) *Rig {
	t.Helper()
	r := &Rig{t: t, reports: make(chan *report.Report, 4096)}
	admin := httptest.NewUnstartedServer(nil)
	r.Pages = "http://" + admin.Listener.Addr().String() + "/profiles"
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	if config.BaseURL == "" {
		config.BaseURL = r.Pages
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	}
	config.Sinks = append(config.Sinks, sink.Func(func(_ context.Context, c sink.Capture) error {
		if err := reporttest.Check(c.Report); err != nil {
			t.Errorf("the report of %s: %v", c.Report.Name, err)
		}
		select {
		case r.reports <- c.Report:
		default:
		}
		return nil
	}))
	var err error
	if r.Profiler, err = tailprof.New(config); err != nil {
		t.Fatal(err)
	}
	r.Dir = config.Dir
	admin.Config.Handler = r.Handler()
	admin.Start()
	t.Cleanup(func() {
		admin.Close()
		if err := r.Close(); err != nil {
			t.Error(err)
		}
		// The profiler keeps its own panics from the host, and so from a test.
		if r.Profiler.Status().Figures["dropped_ticks"] > 0 {
			t.Errorf("a sample failed; the log has:\n%s", r.Log())
		}
	})
	return r
}

// Serve serves h behind the middleware, and returns its URL.
func (r *Rig) Serve(h http.Handler, opts ...middleware.Option) string {
	return Serve(r.t, middleware.HTTP(r.Profiler, opts...)(h))
}

// Serve serves h until the test ends, and returns its URL.
func Serve(t testing.TB, h http.Handler) string {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// Next waits for the report of the next slow request.
func (r *Rig) Next() *report.Report {
	r.t.Helper()
	deadline := time.After(Patience)
	for {
		// Listing makes the timeline hand over its evidence at once.
		r.List("/")
		select {
		case rep := <-r.reports:
			return rep
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			r.t.Fatalf("no slow request was reported; the log has:\n%s", r.Log())
		}
	}
}

// Profile runs job as a request, and returns its report. The job must be slow.
func (r *Rig) Profile(job func(context.Context)) *report.Report {
	r.t.Helper()
	_ = r.Do(context.Background(), "job", func(ctx context.Context) error { job(ctx); return nil })
	return r.Next()
}

// Entry is a request in a JSON list.
type Entry struct {
	ID, Name, Group, Status, State, Verdict string
	TraceID                                 string  `json:"trace_id"`
	DurationMS                              float64 `json:"duration_ms"`
}

// List returns the requests that a route such as "/" or "/live" lists.
func (r *Rig) List(route string) []Entry {
	r.t.Helper()
	var page struct{ Requests []Entry }
	r.JSON(route+"?limit=1000&format=json", &page)
	return page.Requests
}

// JSON decodes what a route gives.
func (r *Rig) JSON(route string, into any) {
	r.t.Helper()
	status, body := Get(r.t, r.Pages+route)
	if err := json.Unmarshal([]byte(body), into); err != nil || status != http.StatusOK {
		r.t.Fatalf("%s: status %d, %v: %s", route, status, err, body)
	}
}

// Log returns what the profiler has logged.
func (r *Rig) Log() string {
	r.log.Lock()
	defer r.log.Unlock()
	return r.log.text.String()
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

// Get returns the status and body of a URL. header is names and values in turn.
// If the request fails, the status is 0 and the body is the error.
func Get(t testing.TB, url string, header ...string) (int, string) {
	t.Helper()
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(body)
}
