package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/e2e/cmd/incidents/scene"
)

const maxInFlight = 2000

// sender sends a scene's loads.
type sender struct {
	app      string
	client   *http.Client
	inFlight chan struct{}
	running  sync.WaitGroup
	failure  atomic.Pointer[error] // the first answer that no scene means to give

	sending, waiting         context.Context
	stopSending, stopWaiting context.CancelFunc
}

func newSender(app string) *sender {
	s := &sender{app: app, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxInFlight}}, inFlight: make(chan struct{}, maxInFlight)}
	s.waiting, s.stopWaiting = context.WithCancel(context.Background())
	s.sending, s.stopSending = context.WithCancel(s.waiting)
	return s
}

// close gives up the requests that still wait.
func (s *sender) close() {
	s.stopWaiting()
	s.running.Wait()
	s.client.CloseIdleConnections()
}

func (s *sender) start(loads ...scene.Load) {
	for _, l := range loads {
		if l.PerSecond > 0 {
			s.running.Go(func() {
				for tick := time.Tick(time.Second / time.Duration(l.PerSecond)); s.sending.Err() == nil; <-tick {
					s.running.Go(func() { s.send(l.Path) })
				}
			})
		}
		for i := range l.Clients {
			s.running.Go(func() {
				time.Sleep(time.Duration(i) * l.Stagger)
				for more := true; more && s.sending.Err() == nil; more = !l.Once {
					s.send(l.Path)
				}
			})
		}
	}
}

func (s *sender) send(path string) {
	select {
	case s.inFlight <- struct{}{}:
		defer func() { <-s.inFlight }()
	default:
		return
	}
	if err := s.get(path); err != nil && s.waiting.Err() == nil {
		s.failure.CompareAndSwap(nil, &err)
		s.stopSending()
	}
}

func (s *sender) get(path string) error {
	req, err := http.NewRequestWithContext(s.waiting, http.MethodGet, s.app+path, nil)
	if err != nil {
		return err
	}
	// The trace id is how the service's own times and tailprof's entries meet.
	req.Header.Set("Traceparent", fmt.Sprintf("00-%016x%016x-%016x-00", rand.Uint64(), rand.Uint64(), rand.Uint64()|1))
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusGatewayTimeout {
		return fmt.Errorf("%s: %s: %s", path, resp.Status, body)
	}
	return err
}
