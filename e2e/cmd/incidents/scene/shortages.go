package scene

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// CPUs is the GOMAXPROCS that the scenes are sized for.
const CPUs = 2

const hogs = 8 * CPUs

var shortageScenes = []Scene{{
	Name: "cpu-route", Title: "One route takes all the CPU",
	Victims: Load{Path: "/basket", PerSecond: 10}, Causes: []Load{{Path: "/suggest", Clients: hogs, Stagger: 20 * ms}},
	Culprits: []string{"/suggest", "tryArrangements"}, Function: "suggestSeats", Says: []string{"CPU"}, units: CPUs,
	build: func(s *service) func() {
		s.addBasket()
		s.handle("/suggest", s.suggestSeats)
		return nil
	},
}, {
	Name: "cpu-job", Title: "One job takes all the CPU",
	Victims:  Load{Path: "/basket", PerSecond: 10},
	Culprits: []string{"forecast", "tryArrangements"}, Function: "forecastDemand", Says: []string{"CPU"}, units: CPUs,
	build: func(s *service) func() {
		s.addBasket()
		return func() { go every(0, func() { _ = s.profiler.Do(context.Background(), "forecast", s.forecastDemand) }) }
	},
}, {
	Name: "memory-limit", Title: "The heap is at `GOMEMLIMIT`",
	Victims:  Load{Path: "/plan", Clients: 2},
	Culprits: []string{"GOMEMLIMIT", "collect"}, Says: []string{"GOMEMLIMIT"}, units: 1,
	build: buildMemoryLimit,
}}

// addBasket adds a route of quick round trips, after each of which it needs a CPU again.
func (s *service) addBasket() {
	const trips = 6
	db := s.Backends.OpenDB(200)
	s.handle("/basket", func(r *http.Request) error {
		defer s.timeRequest(r, trips*3*ms).stop()
		for range trips {
			if _, err := db.ExecContext(r.Context(), "2ms"); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *service) suggestSeats(*http.Request) error {
	defer s.holding()()
	tryArrangements(700 * ms)
	return nil
}

func (s *service) forecastDemand(context.Context) error {
	var workers sync.WaitGroup
	for range hogs {
		workers.Go(func() {
			defer s.holding()()
			tryArrangements(4 * time.Second)
		})
	}
	workers.Wait()
	return nil
}

type seat struct {
	next, beside *seat
	_            [2]uint64
}

func newRow(seats int) (first *seat) {
	for range seats {
		first = &seat{next: first, beside: first}
	}
	return first
}

func buildMemoryLimit(s *service) (begin func()) {
	const (
		rowSeats = 2000
		liveRows = 2000 // 128 MB
		usual    = 50 * ms
	)
	cache := make([]*seat, liveRows)
	fastest := time.Hour
	for i := range cache {
		start := time.Now()
		cache[i] = newRow(rowSeats)
		fastest = min(fastest, time.Since(start))
	}
	s.handle("/plan", func(r *http.Request) error {
		defer s.timeRequest(r, usual).stop()
		drawPlan(int(usual/fastest), rowSeats)
		runtime.KeepAlive(cache)
		return nil
	})
	// Measured before the load, whose garbage would leave room under the limit.
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return func() {
		debug.SetMemoryLimit(int64(memory.Sys-memory.HeapReleased) * 105 / 100)
		s.holding() // requests from before the limit are no victims
		collectorBefore, programBefore := cpuSeconds()
		s.check = func() error {
			collector, program := cpuSeconds()
			if collector, program = collector-collectorBefore, program-programBefore; collector < program/2 {
				return fmt.Errorf("the collector took only %.1f s of CPU, and the program %.1f s", collector, program)
			}
			return nil
		}
	}
}

func drawPlan(rows, seats int) {
	for range rows {
		runtime.KeepAlive(newRow(seats))
	}
}

func cpuSeconds() (collector, program float64) {
	samples := []metrics.Sample{{Name: "/cpu/classes/gc/total:cpu-seconds"}, {Name: "/cpu/classes/user:cpu-seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64(), samples[1].Value.Float64()
}
