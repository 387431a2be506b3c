package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// job is a request on its way.
type job struct {
	text  []byte
	sent  time.Time // its latency includes the wait for a connection
	timed bool
	slow  bool // it may time out
}

// client loads one server. It writes to plain connections, which takes less of
// the machine from the servers than an http.Client does.
type client struct {
	normal, slow chan job
	workers      sync.WaitGroup
	traces       int

	mu        sync.Mutex
	latencies []time.Duration
	err       error
}

// newClient has room to queue every request, so that sending never waits for the server.
// Slow requests have connections of their own, so that no fast one waits behind them.
func newClient(address string, connections, slowConnections, requests int, deadline time.Time) *client {
	c := &client{normal: make(chan job, requests), slow: make(chan job, requests)}
	for i := range connections + slowConnections {
		jobs := c.normal
		if i >= connections {
			jobs = c.slow
		}
		c.workers.Go(func() {
			if err := c.work(address, jobs, deadline); err != nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.err = err
			}
		})
	}
	return c
}

func (c *client) send(what call, inWindow bool) {
	jobs, header := c.normal, ""
	if what.slow {
		c.traces++
		jobs, header = c.slow, fmt.Sprintf("Traceparent: 00-%032x-00000000000000a1-01\r\n", c.traces)
	}
	jobs <- job{fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", what.path, header), time.Now(), inWindow && !what.slow, what.slow}
}

func (c *client) work(address string, jobs <-chan job, deadline time.Time) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	answers := bufio.NewReader(conn)
	for j := range jobs {
		if _, err := conn.Write(j.text); err != nil {
			return err
		}
		resp, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, resp.Body)
		if err = errors.Join(err, resp.Body.Close()); err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK && (!j.slow || resp.StatusCode != http.StatusServiceUnavailable) {
			return fmt.Errorf("the server answered %s", resp.Status)
		}
		if latency := time.Since(j.sent); j.timed {
			c.mu.Lock()
			c.latencies = append(c.latencies, latency)
			c.mu.Unlock()
		}
	}
	return nil
}

// drain waits for every answer, and returns the 99th percentile of the timed ones.
func (c *client) drain() (p99 time.Duration, err error) {
	close(c.normal)
	close(c.slow)
	if c.workers.Wait(); c.err != nil {
		return 0, c.err
	}
	slices.Sort(c.latencies)
	return c.latencies[len(c.latencies)*99/100], nil
}
