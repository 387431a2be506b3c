package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

type record struct {
	ID    int      `json:"id"`
	Name  string   `json:"name"`
	Price float64  `json:"price"`
	Tags  []string `json:"tags"`
}

// workload is the service that is measured.
type workload struct {
	records []record
	db      *sql.DB

	mu      sync.Mutex
	truth   accounts
	victims victims
}

func newWorkload(db *sql.DB) *workload {
	w := &workload{db: db, truth: accounts{}}
	for i := range 40 {
		w.records = append(w.records, record{i, fmt.Sprint("item ", i), float64(i) * 1.25, []string{"new", "sale"}})
	}
	return w
}

func (s *workload) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /records/{nap}", s.serveRecords)
	mux.HandleFunc("GET /puzzle/{backend}/{lock}/{work}", s.servePuzzle)
	mux.HandleFunc("GET /orders", s.serveOrders)
	mux.HandleFunc(victimRoute, s.serveCart)
	mux.HandleFunc(culpritRoute, s.serveExport)
	return mux
}

func (s *workload) serveRecords(w http.ResponseWriter, r *http.Request) {
	data, _ := json.Marshal(s.records)
	time.Sleep(number(r, "nap") * time.Microsecond)
	answer(w, data)
}

func answer(w http.ResponseWriter, data []byte) {
	var decoded []record
	_ = json.Unmarshal(data, &decoded)
	fmt.Fprintln(w, len(decoded))
}

// servePuzzle is a slow request that times its own steps.
func (s *workload) servePuzzle(_ http.ResponseWriter, r *http.Request) {
	for _, step := range steps {
		start := time.Now()
		step.run(number(r, step.param) * time.Millisecond)
		took := time.Since(start)
		s.mu.Lock()
		s.truth.add(traceID(r), step.function, took)
		s.mu.Unlock()
	}
}

var steps = []struct {
	param, function string
	run             func(time.Duration)
}{{"backend", "awaitBackend", awaitBackend}, {"lock", "awaitLock", awaitLock}, {"work", "compute", compute}}

//go:noinline
func awaitBackend(d time.Duration) { time.Sleep(d) }

//go:noinline
func awaitLock(d time.Duration) {
	var held sync.Mutex
	held.Lock()
	time.AfterFunc(d, held.Unlock)
	held.Lock()
}

//go:noinline
func compute(d time.Duration) { proftest.Spin(d) }

func number(r *http.Request, name string) time.Duration {
	n, _ := strconv.Atoi(r.PathValue(name))
	return time.Duration(n)
}

// traceID is empty for normal requests.
func traceID(r *http.Request) string {
	_, rest, _ := strings.Cut(r.Header.Get("Traceparent"), "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}

// park starts n goroutines that wait for good, 15 frames deep.
func park(n int) {
	var parked sync.WaitGroup
	parked.Add(n)
	never := make(chan struct{})
	for range n {
		go proftest.Deep(10, func() { parked.Done(); <-never })
	}
	parked.Wait()
}
