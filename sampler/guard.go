package sampler

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/sampler"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/stats"
)

// Guard samples until it is stopped. It is safe for concurrent use.
type Guard struct {
	config Config
	marker *label.Marker
	token  label.Token // of the goroutines to sample; 0 for all
	native nativehook.Source
	stats  stats.Set

	stop func()
	done chan struct{}

	mu         sync.Mutex
	start, end time.Time // end is zero while running
	tally      tally
}

// Start begins to sample every goroutine of the process. Call [Guard.Stop] to end that.
func Start(c Config) (*Guard, error) {
	c, err := c.settled()
	if err != nil {
		return nil, err
	}
	return start(c, new(label.Marker), 0), nil
}

// Do samples the calling goroutine, and the goroutines that it starts, while f
// runs, and returns the final report. f can take earlier ones from the guard.
//
// The goroutines are known by a pprof label, which the context given to f has
// too. Code that sets labels from another context hides its goroutine for that time.
func Do(ctx context.Context, c Config, f func(context.Context, *Guard)) (*Report, error) {
	c, err := c.settled()
	if err != nil {
		return nil, err
	}
	marker := label.NewMarker()
	defer marker.Release()
	mark := marker.Mark(ctx)
	g := start(c, marker, mark.Token())
	func() {
		defer g.Stop()
		defer mark.Apply(ctx).Restore()
		f(&mark, g)
	}()
	return g.Report(), nil
}

func start(c Config, marker *label.Marker, token label.Token) *Guard {
	g := &Guard{config: c, marker: marker, token: token, done: make(chan struct{}), tally: newTally(c.MaxStacks)}
	if c.Native != nil {
		g.native = nativehook.Open(c.Native, &g.stats)
	}
	stopped := make(chan struct{})
	g.stop = sync.OnceFunc(func() { close(stopped) })
	g.start = time.Now()
	go g.run(stopped)
	return g
}

// Stop ends the sampling, and waits for a snapshot in progress. Reports can
// still be taken afterwards. Calling it again does nothing.
func (g *Guard) Stop() {
	if g.stop != nil { // the zero value never began
		g.stop()
		<-g.done
	}
}

// Report returns what has been sampled so far. It is short for Unresolved().Resolve().
func (g *Guard) Report() *Report { return g.Unresolved().Resolve() }

func (g *Guard) run(stopped <-chan struct{}) {
	defer close(g.done)
	// The labels of whoever started the guard would make this part of their request.
	pprof.SetGoroutineLabels(context.Background())
	err := safe.Call(func() error {
		if g.native != nil {
			defer g.native.Close()
		}
		loop := sampler.NewLoop(budget.New(g.config.MaxCPU), time.Second/time.Duration(g.config.Frequency))
		loop.Run(&target{Guard: g, loop: loop, last: clock.Of(g.start)}, stopped)
		return nil
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.end, g.tally.fault = time.Now(), err
}
