package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// The reference workload.
const (
	requestGap   = time.Millisecond
	referenceNap = 2 * time.Millisecond
	// slowNap is past tailprof's default threshold of 500 ms.
	slowNap = 600 * time.Millisecond
)

type scenario struct {
	name, title     string
	idle            int  // goroutines
	connections     int  // for normal requests
	slowConnections int  // 0: a few
	pool            int  // database connections
	wrapped         bool // tailprof has sqlprof around the driver
	seconds         int
	aim             string // for tailprof
	once            bool
	subjects        []string
	// call returns the i-th request. The window begins with number 0.
	call func(i int, random *rand.Rand) call
	// beside returns what else is sent with the i-th request of the window.
	beside func(i int) []call
}

// call is one request to make.
type call struct {
	path string
	slow bool
}

var (
	withControl = []string{bare, ours}
	peers       = []string{fgprofName, cpuLabels, flight}
	everyone    = append([]string{bare, ours}, peers...)
)

const crowdName, explainName = "crowd", "explain"

var scenarios = []scenario{
	{name: "fast", title: "no slow requests", connections: 16, seconds: 8, subjects: append(slices.Clone(everyone), least), call: reference, aim: "CPU 1.025, heap 2"},
	{name: "fast-10k", title: "no slow requests, 10,000 idle goroutines", idle: 10_000, connections: 16, seconds: 8, subjects: everyone, call: reference, aim: "CPU 1.025, heap 2"},
	{name: "long", title: "requests of 80 to 160 ms", connections: 192, seconds: 8, subjects: []string{bare, ours, least}, call: long, aim: "CPU 1.03"},
	{name: "long-10k", title: "requests of 80 to 160 ms, 10,000 idle goroutines", idle: 10_000, connections: 192, seconds: 8, subjects: withControl, call: long, aim: "CPU 1.03"},
	{name: "slow", title: "1% slow", connections: 16, seconds: 8, subjects: withControl, call: someSlow, aim: "CPU 1.07"},
	{name: "slow-10k", title: "1% slow, 10,000 idle goroutines", idle: 10_000, connections: 16, seconds: 8, subjects: withControl, call: someSlow, aim: "CPU 1.07"},
	{name: "sql", title: "five SQL calls in each request", connections: 32, pool: 32, wrapped: true, seconds: 8, subjects: withControl, call: orders, aim: "CPU 1.035"},
	incident("incident", "a full pool, with sqlprof", true),
	incident("incident-unwrapped", "a full pool, without sqlprof", false),
	{name: crowdName, title: "1% slow, 100,000 idle goroutines", idle: 100_000, connections: 16, seconds: 60, once: true, subjects: withControl, call: someSlow},
	{name: explainName, connections: 16, seconds: 4, once: true, subjects: everyone[1:], call: puzzles},
}

func incident(name, title string, wrapped bool) scenario {
	return scenario{
		name: name, title: title, connections: 16, slowConnections: 192, pool: incidentPool, wrapped: wrapped,
		seconds: 60, once: !wrapped, subjects: withControl, call: reference, beside: fullPool, aim: "p99 1.05, heap 48",
	}
}

func orders(int, *rand.Rand) call { return call{path: "/orders"} }

func napping(nap time.Duration) call {
	return call{path: fmt.Sprintf("/records/%d", nap.Microseconds()), slow: nap >= slowNap}
}

func reference(int, *rand.Rand) call { return napping(referenceNap) }

func long(_ int, random *rand.Rand) call {
	const least = 80 * time.Millisecond
	return napping(least + time.Duration(random.Int64N(int64(least))))
}

// someSlow makes 1% slow, on the same route as the rest.
func someSlow(i int, _ *rand.Rand) call {
	if i%100 == 0 {
		return napping(slowNap)
	}
	return napping(referenceNap)
}

// puzzles adds two overlapping slow requests a second, each with its own mix of steps.
func puzzles(i int, random *rand.Rand) call {
	if i < 0 || i%500 != 0 {
		return napping(referenceNap)
	}
	backend, work := 100+random.IntN(400), 50+random.IntN(100)
	return call{path: fmt.Sprintf("/puzzle/%d/%d/%d", backend, 800-backend-work, work), slow: true}
}
