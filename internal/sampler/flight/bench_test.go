package flight

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/trace"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/internal/stack"
)

// The estimates in cost.go come from these benchmarks.

func startFlight(b *testing.B) *trace.FlightRecorder {
	flight := trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: time.Minute, MaxBytes: 1 << 28})
	if err := flight.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(flight.Stop)
	return flight
}

func drainFlight(b *testing.B, flight *trace.FlightRecorder, after uint64) []*generation.Raw {
	splitter := generation.Splitter{After: after, Limit: 1 << 28}
	if _, err := flight.WriteTo(&splitter); err != nil {
		b.Fatal(err)
	}
	return splitter.Generations
}

func reportDecoding(b *testing.B, generations []*generation.Raw) {
	var size, events, decoded int64
	var stacks stack.Table
	cpu := budget.Measure(func() {
		for i, g := range generations {
			segment, err := decode(g, 0, i%wholeEvery == 0, &stacks)
			if err != nil {
				b.Fatal(err)
			}
			size, events, decoded = size+g.Size, events+g.Events, decoded+sizeOf(segment)
		}
	})
	b.ReportMetric(float64(events)/float64(b.N), "event-B/op")
	b.ReportMetric(float64(size)/float64(b.N), "trace-B/op")
	b.ReportMetric(float64(decoded)/float64(b.N), "decoded-B/op")
	b.ReportMetric(float64(cpu)/float64(b.N), "decode-ns/op")
}

func offAndOn(b *testing.B, op func()) {
	b.Run("off", func(b *testing.B) {
		for b.Loop() {
			op()
		}
	})
	b.Run("on", func(b *testing.B) {
		flight, reader := startFlight(b), newActivityReader()
		before := reader.read()
		for b.Loop() {
			op()
		}
		b.ReportMetric(float64(reader.read().switches-before.switches)/float64(b.N), "switches/op")
		reportDecoding(b, drainFlight(b, flight, 0))
	})
}

func BenchmarkChannelRoundTrip(b *testing.B) {
	ping, pong := make(chan int), make(chan int)
	defer close(ping)
	go func() {
		for range ping {
			pong <- 1
		}
	}()
	offAndOn(b, func() { ping <- 1; <-pong })
}

// Run it with -cpu 1, so that time is CPU time.
func BenchmarkHTTPRequest(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Nanosecond)
		_ = json.NewEncoder(w).Encode([]string{"one", "two"})
	}))
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	offAndOn(b, func() {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			b.Fatal(err)
		}
		reply.Body.Close()
	})
}

//go:noinline
func idle(depth int, stop chan int, ready *sync.WaitGroup) {
	if depth > 0 {
		idle(depth-1, stop, ready)
		return
	}
	ready.Done()
	<-stop
}

func BenchmarkGeneration(b *testing.B) {
	for _, n := range []int{0, 10_000, 100_000} {
		b.Run(fmt.Sprint(n, "-idle"), func(b *testing.B) {
			var ready, done sync.WaitGroup
			stop := make(chan int)
			ready.Add(n)
			for range n {
				done.Go(func() { idle(13, stop, &ready) })
			}
			ready.Wait()
			defer done.Wait()
			defer close(stop)

			flight := startFlight(b)
			var all []*generation.Raw
			var newest uint64
			for b.Loop() {
				all = append(all, drainFlight(b, flight, newest)...)
				newest = all[len(all)-1].Number
			}
			reportDecoding(b, all)
		})
	}
}

func BenchmarkPoll(b *testing.B) {
	reader := newActivityReader()
	for b.Loop() {
		reader.read()
	}
}
