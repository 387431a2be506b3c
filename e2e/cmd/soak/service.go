package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/contention"
	"github.com/tailprof/tailprof/e2e/internal/fakedb"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

// service is the host, with clients for it.
type service struct {
	health.UnimplementedHealthServer

	prof  *tailprof.Profiler
	pages inspect.Pages
	web   *httptest.Server
	admin *httptest.Server
	rpc   *grpc.Server
	conn  *grpc.ClientConn

	log    *slog.Logger
	shared sync.Mutex
	pool   chan func()

	db            *sql.DB
	backend       *httptest.Server
	contended     []contention.Shared
	arrived       map[string]chan struct{} // a victim is about to wait, by what for
	stopContended func()
}

func startService(prof *tailprof.Profiler) (*service, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &service{
		prof: prof, pages: inspect.Pages{Handler: prof.Handler()}, pool: make(chan func()),
		log: slog.New(execctx.LogHandler(slog.DiscardHandler, 10)),
	}
	s.conn, err = grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	s.rpc = grpc.NewServer(grpcprof.ServerOptions(prof)...)
	health.RegisterHealthServer(s.rpc, s)
	go func() { _ = s.rpc.Serve(listener) }()

	s.db = fakedb.Open(4, true)
	s.contended, s.stopContended = contention.All()
	s.backend = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.backend.Client().Transport = middleware.WatchTransport(s.backend.Client().Transport)
	s.admin = httptest.NewServer(prof.Handler())
	s.web = httptest.NewUnstartedServer(middleware.HTTP(prof)(s.routes()))
	s.web.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // the panics are meant
	s.web.Start()
	go func() {
		for task := range s.pool {
			task()
		}
	}()
	return s, nil
}

func (s *service) stop() {
	_ = s.conn.Close()
	s.rpc.GracefulStop()
	s.web.Close()
	s.admin.Close()
	s.backend.Close()
	s.stopContended()
	_ = s.db.Close()
	close(s.pool)
}

// fillCaches takes the tables of names to their caps and has the pages' templates
// parsed, which a short load does only in part. What grows after that is a leak.
func (s *service) fillCaches() error {
	const pastEveryCap = 2100
	ctx := context.Background()
	for range pastEveryCap {
		if err := s.prof.Do(ctx, randomID(), func(context.Context) error { return nil }); err != nil {
			return err
		}
	}
	return fetch(ctx, s.admin, "/?format=html", http.StatusOK)
}

// awaitRest waits until every slow request is dealt with, and the timeline has let go of its history.
// A request may wait half a minute to be saved.
func (s *service) awaitRest() error {
	for end := time.Now().Add(2 * proftest.Patience); ; time.Sleep(50 * time.Millisecond) {
		f, err := s.pages.Figures()
		if err != nil {
			return err
		}
		unsaved := f["slow_requests"] - f["captured"] - f["dropped_captures"]
		if f["running_requests"]+unsaved+f["timeline_recording"]+f["timeline_memory_bytes"] == 0 {
			return nil
		}
		if time.Now().After(end) {
			return fmt.Errorf("the profiler did not come to rest: %v", f)
		}
	}
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, work := range map[string]func(context.Context){
		"/fast/{id}":  func(context.Context) { time.Sleep(2 * time.Millisecond) },
		"/slow/{id}":  s.slowWork,
		"/hang/{id}":  func(ctx context.Context) { <-ctx.Done() },
		"/panic/{id}": func(context.Context) { time.Sleep(rand.N(sla)); panic("meant") },
	} {
		mux.HandleFunc("GET "+pattern, func(_ http.ResponseWriter, r *http.Request) { work(r.Context()) })
	}
	handle := func(pattern string, work func(context.Context) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := work(r.Context()); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("GET /calls/{id}", s.makeCalls)
	s.arrived = map[string]chan struct{}{}
	for _, shared := range s.contended {
		s.arrived[shared.Name] = make(chan struct{}, victimsAtOnce)
		handle(victimPrefix+shared.Name, func(ctx context.Context) error {
			s.arrived[shared.Name] <- struct{}{}
			return shared.Use(ctx, func() {})
		})
	}
	return mux
}

// makeCalls has ever new statements and paths.
func (s *service) makeCalls(ctx context.Context) error {
	return errors.Join(
		fakedb.Query(ctx, s.db, "SELECT plan FROM customers WHERE id = $1 AND token = '"+randomID()+"'", time.Millisecond),
		fakedb.Query(ctx, s.db, "SELECT count(*) FROM shard_"+randomID()+" WHERE id = $1", 0),
		fetch(ctx, s.backend, "/"+randomID(), http.StatusOK),
	)
}

// slowWork fans out, contends for a lock, uses a pool and computes, with ever new stacks.
func (s *service) slowWork(ctx context.Context) {
	ctx, end := execctx.Child(ctx, "fan out", time.Minute)
	defer end()
	execctx.From(ctx).SetTag("customer", randomID())
	s.log.InfoContext(ctx, "working", "on", randomID())
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			inspect.Branch(rand.Uint(), 12, func() {
				s.shared.Lock()
				defer s.shared.Unlock()
				time.Sleep(sla / 6)
			})
		})
	}
	all.Add(1)
	s.pool <- func() {
		defer all.Done()
		defer execctx.Attach(ctx)()
		proftest.Spin(10 * time.Millisecond)
	}
	all.Wait()
}

// Check is a unary call.
func (s *service) Check(ctx context.Context, r *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if r.GetService() == "slow" {
		s.slowWork(ctx)
	}
	return &health.HealthCheckResponse{}, nil
}

// Watch is a stream that lasts until its client leaves.
func (s *service) Watch(_ *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	err := stream.Send(&health.HealthCheckResponse{})
	<-stream.Context().Done()
	return err
}
