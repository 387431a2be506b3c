package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"sync"
	"time"

	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// activity is something that one goroutine does again and again.
type activity struct {
	name string
	gap  time.Duration // the mean pause
	do   func(context.Context) error
}

func (s *service) activities() []activity {
	const ms = time.Millisecond
	rpc := health.NewHealthClient(s.conn)
	get := func(prefix string, status int) func(context.Context) error {
		return func(ctx context.Context) error { return fetch(ctx, s.web, prefix+randomID(), status) }
	}
	check := func(service string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := rpc.Check(ctx, &health.HealthCheckRequest{Service: service})
			return err
		}
	}
	all := []activity{
		{"HTTP, fast", 2 * ms, get("/fast/", http.StatusOK)},
		{"HTTP, no route", 50 * ms, get("/", http.StatusNotFound)},
		{"HTTP, slow", 700 * ms, get("/slow/", http.StatusOK)},
		{"HTTP, panic", 700 * ms, func(ctx context.Context) error { return wantError(get("/panic/", 0)(ctx), io.EOF) }},
		{"HTTP, hung until the client leaves", 2 * time.Second, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return wantError(get("/hang/", 0)(ctx), context.DeadlineExceeded)
		}},
		{"gRPC, fast", 5 * ms, check("")},
		{"gRPC, slow", time.Second, check("slow")},
		{"gRPC, stream", 200 * ms, func(ctx context.Context) error {
			stream, err := rpc.Watch(ctx, &health.HealthCheckRequest{})
			if err == nil {
				_, err = stream.Recv()
			}
			return err
		}},
		{"jobs with new names that start 50 goroutines", 20 * ms, func(ctx context.Context) error { return s.prof.Do(ctx, randomID(), churn) }},
		{"collections with 50 finalizers and cleanups", 300 * ms, finalize},
		{"readers of /profiles", 500 * ms, s.read},
		{"readers of /profiles/incidents", time.Second, s.readIncident},
		{"HTTP, with statements and an outgoing request", 20 * ms, get("/calls/", http.StatusOK)},
	}
	for _, shared := range s.contended {
		all = append(all, s.holdUp(shared))
	}
	return all
}

func startLoad(activities []activity, t *tally) (stop func()) {
	var all sync.WaitGroup
	stopped := make(chan struct{})
	for _, a := range activities {
		all.Go(func() {
			for {
				ctx, cancel := context.WithTimeout(context.Background(), proftest.Patience)
				t.note(a.name, a.do(ctx))
				cancel()
				select {
				case <-stopped:
					return
				case <-time.After(rand.N(2 * a.gap)):
				}
			}
		})
	}
	return func() { close(stopped); all.Wait() }
}

func randomID() string { return fmt.Sprintf("%016x", rand.Uint64()|1) }

func wantError(got, want error) error {
	if errors.Is(got, want) {
		return nil
	}
	return errors.Join(fmt.Errorf("want %w", want), got)
}

type statusError int

func (s statusError) Error() string { return fmt.Sprint("status ", int(s)) }

func fetch(ctx context.Context, server *httptest.Server, path string, status int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Traceparent", "00-"+randomID()+randomID()+"-"+randomID()+"-01")
	req.Close = status == 0 // or a failure is tried again on every idle connection
	resp, err := server.Client().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode != status {
		err = fmt.Errorf("%s: %w", path, statusError(resp.StatusCode))
	}
	return err
}

// churn leaves goroutines behind, which outlive their request.
func churn(context.Context) error {
	for range 50 {
		go time.Sleep(rand.N(4 * time.Millisecond))
	}
	return nil
}

// finalize keeps the runtime's own goroutines coming into and out of snapshots.
func finalize(context.Context) error {
	for range 50 {
		runtime.SetFinalizer(new([64]byte), func(*[64]byte) { time.Sleep(time.Millisecond) })
		runtime.AddCleanup(new([64]byte), time.Sleep, time.Millisecond)
	}
	runtime.GC()
	return nil
}

// read checks one saved or running request, and fetches a page at random.
func (s *service) read(ctx context.Context) error {
	var list struct{ Requests []proftest.Entry }
	if err := s.pages.JSON(pick("/", "/", "/live")+"?format=json", &list); err != nil || len(list.Requests) == 0 {
		return err
	}
	entry := pick(list.Requests...)
	// It may have been evicted since, or have ended without being slow.
	if _, err := s.pages.Report(entry.ID); errors.Is(err, inspect.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	request := "/requests/" + entry.ID + pick("", "?format=text", "?format=json", "?format=svg", "?format=folded", "?format=speedscope", "?format=html")
	group := "/groups?key=" + url.QueryEscape(entry.Group) + "&set=" + pick("slow", "all", "diff")
	route := pick(request, request, request, group, group, "/", "/?q=slowWork", "/groups", "/live", "/status")
	err := fetch(ctx, s.admin, "/profiles"+route, http.StatusOK)
	if errors.Is(err, statusError(http.StatusNotFound)) && (route == request || route == group) {
		return nil
	}
	return err
}

func pick[T any](from ...T) T { return from[rand.N(len(from))] }
