package scene

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/cmd/incidents/backend"
	"github.com/tailprof/tailprof/middleware"
)

// Setup is what a service is told.
type Setup struct {
	Scene       string
	Dir         string
	Backends    backend.Addresses
	Idle        int // goroutines
	TimelineOff bool
}

// URLs are where a service listens. Admin has /profiles, /begin, which starts the
// scene's jobs, and /victims, which gives the service's own [Findings].
type URLs struct{ App, Admin string }

type service struct {
	Setup
	stopwatch
	routes   *http.ServeMux
	profiler *tailprof.Profiler
	client   *http.Client
	check    func() error // why the scene did not come about; may be nil
}

// Serve starts the service of a scene, which runs until the process ends.
func Serve(setup Setup) (URLs, error) {
	i := slices.IndexFunc(All, func(sc Scene) bool { return sc.Name == setup.Scene })
	if i < 0 {
		return URLs{}, fmt.Errorf("there is no scene %q", setup.Scene)
	}
	config := tailprof.Config{
		SLA: 2 * Threshold, Dir: setup.Dir, Logger: slog.New(slog.DiscardHandler),
		// The driver shares our module, which a real one would not.
		AppPackages: []string{reflect.TypeFor[Scene]().PkgPath()},
	}
	if setup.TimelineOff {
		config.Timeline = tailprof.TimelineOff
	}
	profiler, err := tailprof.New(config)
	if err != nil {
		return URLs{}, err
	}
	s := &service{Setup: setup, routes: http.NewServeMux(), profiler: profiler, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}}
	s.addBystanders()
	begin := All[i].build(s)

	admin := http.NewServeMux()
	admin.Handle("/profiles/", profiler.Handler())
	admin.HandleFunc("/begin", func(http.ResponseWriter, *http.Request) {
		if begin != nil {
			begin()
		}
	})
	admin.HandleFunc("/victims", func(w http.ResponseWriter, _ *http.Request) {
		if s.check != nil {
			if err := s.check(); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
				return
			}
		}
		_ = json.NewEncoder(w).Encode(s.findings(All[i].units))
	})
	appURL, appErr := listen(middleware.HTTP(profiler)(s.routes))
	adminURL, adminErr := listen(admin)
	return URLs{appURL, adminURL}, errors.Join(appErr, adminErr)
}

func listen(h http.Handler) (url string, _ error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go http.Serve(l, h) //nolint:errcheck // the load fails if it does
	return "http://" + l.Addr().String(), nil
}

// addBystanders adds what a careless search would blame: an old request, and a
// contended lock of the same type as the scenes', which is always held.
func (s *service) addBystanders() {
	s.routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) { time.Sleep(ms) })
	s.routes.HandleFunc("GET /updates", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	archive := &venue{service: s}
	go archive.compactArchive()
	go archive.compactArchive()
	never := make(chan struct{})
	for range s.Idle {
		go func() { <-never }()
	}
}

func (v *venue) compactArchive() {
	for {
		v.mu.Lock()
		time.Sleep(1300 * ms)
		v.mu.Unlock()
	}
}

// handle adds a route whose errors become statuses.
func (s *service) handle(path string, h func(*http.Request) error) {
	s.routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		switch err := h(r); {
		case errors.Is(err, context.DeadlineExceeded):
			w.WriteHeader(http.StatusGatewayTimeout)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

// callAPI makes a request that the API takes d to answer.
func (s *service) callAPI(ctx context.Context, client *http.Client, d time.Duration) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Backends.API+"/"+d.String(), nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
