package flight

import (
	rtrace "runtime/trace"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/internal/stack"
)

// churn keeps goroutines locking, allocating, sleeping and being born until stop is closed.
func churn(stop chan struct{}) (wait func()) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	var garbage [][]byte
	for range 8 {
		workers.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(200 * time.Microsecond):
				}
				var children sync.WaitGroup
				children.Go(func() {
					mu.Lock()
					defer mu.Unlock()
					garbage = append(garbage[:len(garbage)%64], make([]byte, 64<<10))
				})
				children.Wait()
			}
		})
	}
	return workers.Wait
}

func TestHistoriesAreWholeAcrossGenerations(t *testing.T) {
	recorder := rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: time.Minute})
	if err := recorder.Start(); err != nil {
		t.Fatal(err)
	}
	defer recorder.Stop()
	stop := make(chan struct{})
	wait := churn(stop)
	var splitter generation.Splitter
	for range 20 {
		time.Sleep(5 * time.Millisecond)
		splitter = generation.Splitter{Limit: 1 << 26}
		if _, err := recorder.WriteTo(&splitter); err != nil {
			t.Fatal(err)
		}
	}
	close(stop)
	wait()

	var stacks stack.Table
	decodeAll := func(allIdle bool) *evidence.Recording {
		var gens []*evidence.Generation
		for i, g := range splitter.Generations {
			gen, err := decode(g, clock.Time(g.Began), allIdle || i == 0, &stacks)
			if err != nil {
				t.Fatal(err)
			}
			gens = append(gens, gen)
		}
		return &evidence.Recording{Range: evidence.Range{From: gens[0].Start, To: gens[len(gens)-1].Start}, Generations: gens}
	}
	whole, lean := decodeAll(true), decodeAll(false)

	blockedTime := func(spans []evidence.Span) (total time.Duration) {
		for _, span := range spans {
			if span.State == evidence.Blocked {
				total += span.Duration()
			}
		}
		return total
	}
	checked := map[uint64]bool{}
	for _, gen := range whole.Generations {
		for _, g := range gen.IDs {
			if checked[g] {
				continue
			}
			checked[g] = true
			spans, _ := whole.Spans(g, whole.Range, 1<<20)
			_, born := whole.Birth(g)
			for i, span := range spans {
				if i > 0 && span.From != spans[i-1].To || span.To <= span.From {
					t.Fatalf("goroutine %d: %+v follows %+v", g, span, spans[i-1])
				}
				if born && span.State == evidence.Blocked && span.Stack == nil && span.Reason != evidence.Unknown {
					t.Fatalf("goroutine %d: a wait has no stack: %+v", g, span)
				}
			}
			if leanSpans, _ := lean.Spans(g, lean.Range, 1<<20); born && blockedTime(leanSpans) != blockedTime(spans) {
				t.Fatalf("goroutine %d was blocked for %v, but without idle goroutines for %v", g, blockedTime(spans), blockedTime(leanSpans))
			}
		}
	}
	if len(checked) < 20 {
		t.Errorf("only %d goroutines", len(checked))
	}
}
