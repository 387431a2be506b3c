package flight

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/report"
)

func upstream(release chan int) { <-release }

// queue runs n requests at once, and lets go once they all have had time to queue.
func queue(n int, handler func(), letGo func()) []Subject {
	subjects := make([]Subject, n)
	var begun, done sync.WaitGroup
	begun.Add(n)
	for i := range subjects {
		done.Go(func() { subjects[i] = request(func() { begun.Done(); handler() }) })
	}
	begun.Wait()
	letGo()
	done.Wait()
	return subjects
}

// guarded takes and releases its mutex in different functions.
type guarded struct{ mu sync.Mutex }

func (g *guarded) begin()  { g.mu.Lock() }
func (g *guarded) commit() { g.mu.Unlock() }

func TestHolderIsNamedAndNotThoseWhoPassItOn(t *testing.T) {
	var (
		mu, inner sync.Mutex
		rw        sync.RWMutex
		tx        guarded
		slots     = make(chan int, 1)
	)
	locked := func(f func()) {
		mu.Lock()
		defer mu.Unlock()
		f()
	}
	limited := func(f func()) {
		slots <- 1
		defer func() { <-slots }()
		f()
	}
	inTx := func(f func()) { tx.begin(); f(); tx.commit() }
	reading := func(f func()) { rw.RLock(); f(); rw.RUnlock() }
	writing := func(f func()) { rw.Lock(); f(); rw.Unlock() }
	for _, test := range []struct {
		name      string
		job, each func(func())
	}{
		{"mutex", locked, locked},
		{"mutex taken elsewhere", func(f func()) { mu.Lock(); f(); mu.Unlock() }, locked},
		{"begin and commit", inTx, inTx},
		{"reader before writers", reading, writing},
		{"writer before readers", writing, reading},
		{"channel as a semaphore", limited, limited},
		{"holder waits for another mutex", locked, locked},
	} {
		t.Run(test.name, func(t *testing.T) {
			release, holding := make(chan int), make(chan uint64)
			wait, letGo := func() { upstream(release) }, func() { close(release) }
			if test.name == "holder waits for another mutex" {
				inner.Lock()
				wait, letGo = func() { blockIn(func() { inner.Lock() }) }, inner.Unlock
			}
			go test.job(func() { holding <- label.GoroutineID(); waitsFor(wait) })
			job := <-holding
			stackIn("waitsFor")

			h := newHarness(t, Config{}, realFlight)
			subjects := queue(50, func() { test.each(func() {}) }, func() {
				h.begin() // the holder is already blocked
				time.Sleep(150 * ms)
				letGo()
			})
			for _, s := range subjects {
				rep := h.report(s)
				if len(rep.Blames) != 1 {
					t.Fatal(describe(rep))
				}
				if b := rep.Blames[0]; b.Goroutine != job || !has(b.Doing, "waitsFor") || b.DoingFor < 140*ms || b.Released == nil {
					t.Fatalf("want goroutine %d: %s", job, describe(rep))
				}
			}
		})
	}
}

func waitsFor(wait func()) { wait() }

func TestHolderIsFoundWhileNewcomersJumpTheQueue(t *testing.T) {
	var mu sync.Mutex
	locked := func(f func()) {
		mu.Lock()
		defer mu.Unlock()
		f()
	}
	h := recordingHarness(t)
	release, holding := make(chan int), make(chan uint64)
	go func() {
		locked(func() { holding <- label.GoroutineID(); upstream(release) })
		for range 2000 {
			locked(func() {})
		}
	}()
	job := <-holding
	for range 4 {
		go func() {
			waitForSignal(release)
			for range 200 {
				locked(func() { compute(time.Microsecond) })
			}
		}()
	}
	named := 0
	for _, s := range queue(30, func() { locked(func() {}) }, func() { time.Sleep(200 * ms); close(release) }) {
		rep := h.report(s)
		for _, b := range rep.Blames {
			if named++; b.Goroutine != job {
				t.Fatalf("want goroutine %d: %s", job, describe(rep))
			}
		}
	}
	if named != 30 {
		t.Errorf("%d of 30 name the holder", named)
	}
}

func TestQueueOfEqualHoldersBlamesNone(t *testing.T) {
	var mu sync.Mutex
	h := recordingHarness(t)
	subjects := queue(20, func() { mu.Lock(); slowChild(15 * ms); mu.Unlock() }, func() {})
	last := subjects[0]
	for _, s := range subjects {
		if s.End-s.Start > last.End-last.Start {
			last = s
		}
	}
	if rep := h.report(last); len(rep.Blames) > 0 || !strings.Contains(strings.Join(rep.Notes, ""), "goroutines took turns") {
		t.Error(describe(rep))
	}
}

func TestHolderThatComputesForAnotherRequest(t *testing.T) {
	var mu sync.Mutex
	h := recordingHarness(t)
	holding, holder := make(chan int), make(chan Subject)
	go func() {
		s := request(func() {
			fanOut(func() { mu.Lock(); holding <- 1; compute(200 * ms); mu.Unlock() })
		})
		h.Finished(s)
		holder <- s
	}()
	<-holding
	waiter := request(mu.Lock)
	want := <-holder
	rep := h.report(waiter)
	if len(rep.Blames) != 1 || rep.Blames[0].RequestID != want.ID || rep.Blames[0].RequestName != want.Name || !has(rep.Blames[0].Doing, "compute") {
		t.Errorf("want request %s: %s", want.ID, describe(rep))
	}
}

func TestWhoeverCancelsAWaitIsNotBlamedForIt(t *testing.T) {
	h := recordingHarness(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { nap(80 * ms); cancel() }()
	rep := h.profile(func() { <-ctx.Done() })
	if len(rep.Blames) > 0 || timeIn(rep.Critical, "chanrecv1", report.Blocked) == 0 {
		t.Error(describe(rep))
	}
}
