package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/fakedb"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
)

// specVariable makes this program a server. It takes orders on its standard input,
// out of the profiler's sight, and so ends with its parent.
const specVariable = "OVERHEAD_SERVER"

type serverSpec struct {
	Subject, Dir, CPUProfile string
	Idle, Pool               int
	Wrapped                  bool // the pool, by sqlprof
}

type order string

const (
	collect     order = "collect" // has no answer
	openWindow  order = "open"
	closeWindow order = "close"
	weigh       order = "weigh"
	finish      order = "finish"
)

// reading is a server's totals at one moment.
type reading struct {
	At      time.Time
	CPU     time.Duration
	Served  int64
	Figures map[string]float64
}

func serveIfChild() {
	if spec := os.Getenv(specVariable); spec != "" {
		if err := serve(spec); err != nil && !errors.Is(err, io.EOF) {
			fmt.Fprintln(os.Stderr, "overhead: server:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

type server struct {
	serverSpec
	*subject
	work   *workload
	served atomic.Int64
}

func serve(spec string) (err error) {
	s := new(server)
	if err := json.Unmarshal([]byte(spec), &s.serverSpec); err != nil {
		return err
	}
	s.work = newWorkload(fakedb.Open(s.Pool, s.Wrapped))
	park(s.Idle)
	if s.subject, err = subjects[s.Subject](s.work.handler(), s.Dir); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(listener, s) }()

	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for answer := any(listener.Addr().String()); err == nil; {
		var next order
		if answer != nil {
			err = answers.Encode(answer)
		}
		if err = errors.Join(err, orders.Decode(&next)); err == nil {
			answer, err = s.obey(next)
		}
	}
	return err
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.handler.ServeHTTP(w, r)
	s.served.Add(1)
}

func (s *server) obey(o order) (answer any, err error) {
	switch o {
	case collect:
		runtime.GC()
		return nil, nil
	case openWindow:
		if s.CPUProfile != "" {
			file, err := os.Create(s.CPUProfile)
			if err != nil {
				return nil, err
			}
			if err := pprof.StartCPUProfile(file); err != nil {
				return nil, err
			}
		}
		return s.read()
	case closeWindow:
		if s.CPUProfile != "" {
			defer pprof.StopCPUProfile()
		}
		return s.read()
	case weigh:
		return inspect.LiveHeap(), nil
	case finish:
		s.work.mu.Lock()
		defer s.work.mu.Unlock()
		f := &findings{Truth: s.work.truth, Victims: s.work.victims}
		return f, s.finish(f)
	}
	return nil, fmt.Errorf("unknown order %q", o)
}

func (s *server) read() (r reading, err error) {
	r = reading{At: time.Now(), CPU: inspect.CPU(), Served: s.served.Load()}
	if s.figures != nil {
		r.Figures, err = s.figures()
	}
	return r, err
}
