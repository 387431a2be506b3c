package main

import "sync"

// job is background work on a goroutine that belongs to no request. A real one
// would run on a timer. This one runs when asked, so that a route always meets it.
type job struct {
	wake chan chan struct{}
	done chan struct{}

	mu      sync.Mutex
	started chan struct{} // nil while the job is idle
}

// startJob returns an idle job. work calls started once it has what it needs.
func startJob(work func(started func())) *job {
	j := &job{wake: make(chan chan struct{}, 1), done: make(chan struct{})}
	go j.run(work)
	return j
}

func (j *job) run(work func(started func())) {
	for {
		select {
		case <-j.done:
			return
		case started := <-j.wake:
			work(func() { close(started) })
			j.mu.Lock()
			j.started = nil
			j.mu.Unlock()
		}
	}
}

// ensureRunning wakes the job if it is idle, and waits until it has started.
func (j *job) ensureRunning() {
	j.mu.Lock()
	if j.started == nil {
		j.started = make(chan struct{})
		j.wake <- j.started
	}
	started := j.started
	j.mu.Unlock()
	select {
	case <-started:
	case <-j.done:
	}
}

func (j *job) stop() { close(j.done) }
