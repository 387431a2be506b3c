package dbtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

var long = flag.Bool("long", false, "run each case at 100 requests a second for a minute, and print the share of right results")

// Long reports whether cases run at length.
func Long() bool { return *long }

// Service is an HTTP service with a profiler, whose SLA is 200 ms.
type Service struct {
	*proftest.Rig
	t        *testing.T
	mux      *http.ServeMux
	url      string
	inFlight sync.WaitGroup

	mu    sync.Mutex
	saved []*report.Report
}

// NewService starts a service with no routes.
func NewService(t *testing.T) *Service {
	s := &Service{t: t, mux: http.NewServeMux()}
	s.Rig = proftest.Start(t, tailprof.Config{SLA: 200 * time.Millisecond, Sinks: []sink.Sink{sink.Func(s.keep)}})
	s.url = s.Serve(s.mux)
	t.Cleanup(s.inFlight.Wait)
	return s
}

func (s *Service) keep(_ context.Context, c sink.Capture) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = append(s.saved, c.Report)
	return nil
}

// Route serves GET path. The job's context ends with the request or the test.
func (s *Service) Route(path string, job func(context.Context) error) {
	s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.t.Context(), cancel)()
		if job(ctx) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}

// Get makes a request, and waits for its answer.
func (s *Service) Get(path string) { proftest.Get(s.t, s.url+path) }

// Send makes a request without waiting.
func (s *Service) Send(path string) { s.inFlight.Go(func() { s.Get(path) }) }

// Load calls send 100 times a second: 10 times, or with -long for a minute.
func Load(send func(i int)) {
	const gap = 10 * time.Millisecond
	n, start := 10, time.Now()
	if *long {
		n = int(time.Minute / gap)
	}
	for i := range n {
		time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
		send(i)
	}
}

// Judge waits for the requests, closes the profiler, and checks the saved reports
// of a route: at least 95% must be right.
func (s *Service) Judge(path string, check func(*report.Report) error) {
	s.t.Helper()
	s.inFlight.Wait()
	Must(s.t, s.Close())
	s.mu.Lock()
	defer s.mu.Unlock()
	var victims, right int
	for _, r := range s.saved {
		if r.Name != "GET "+path {
			continue
		}
		victims++
		if err := check(r); err == nil {
			if right++; right == 1 {
				s.t.Logf("right: %s", r.Verdict)
			}
		} else if victims-right <= 5 {
			s.t.Logf("wrong: %s (culprit %q): %v", r.Verdict, r.Culprit, err)
		}
	}
	if *long {
		fmt.Printf("%s: %d of %d saved victims are right (%.1f%%)\n", s.t.Name(), right, victims, 100*float64(right)/float64(victims))
	}
	if victims == 0 || 100*right < 95*victims {
		s.t.Errorf("%d of %d saved victims are right", right, victims)
	}
}

// Says checks that a verdict has each of some texts.
func Says(r *report.Report, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(r.Verdict, text) {
			return fmt.Errorf("the verdict lacks %q", text)
		}
	}
	return nil
}

// Blames checks that a report names a request as its culprit, and that its first
// holder took the resource in a function.
func Blames(r *report.Report, name, takenIn string) error {
	switch {
	case !strings.HasPrefix(r.Culprit, name):
		return fmt.Errorf("the culprit is not %s", name)
	case len(r.Blames) == 0 || !Has(r.Blames[0].Taken, takenIn):
		return errors.New("the first holder did not take it in " + takenIn)
	}
	return Says(r, name)
}
