package history

import (
	rtrace "runtime/trace"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/report"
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
	flight := rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: time.Minute})
	if err := flight.Start(); err != nil {
		t.Fatal(err)
	}
	defer flight.Stop()
	stop := make(chan struct{})
	wait := churn(stop)
	var splitter generation.Splitter
	for range 20 {
		time.Sleep(5 * time.Millisecond)
		splitter = generation.Splitter{Limit: 1 << 26}
		if _, err := flight.WriteTo(&splitter); err != nil {
			t.Fatal(err)
		}
	}
	close(stop)
	wait()

	var stacks Stacks
	decode := func(allIdle bool) *Stretch {
		var segments []*Segment
		for i, g := range splitter.Generations {
			segment, err := Decode(g, clock.Time(g.Began), allIdle || i == 0, &stacks)
			if err != nil {
				t.Fatal(err)
			}
			segments = append(segments, segment)
		}
		return Join(segments, segments[len(segments)-1].start)
	}
	whole, lean := decode(true), decode(false)

	blockedTime := func(spans []Span) (total time.Duration) {
		for _, span := range spans {
			if span.State == Blocked {
				total += span.Duration()
			}
		}
		return total
	}
	checked := map[uint64]bool{}
	for _, segment := range whole.segments {
		for _, g := range segment.ids {
			if checked[g] {
				continue
			}
			checked[g] = true
			spans, _ := whole.Spans(g, whole.Range, 1<<20)
			_, born := whole.Birth(g)
			for i, span := range spans {
				if i > 0 && span.Start != spans[i-1].End || span.End <= span.Start {
					t.Fatalf("goroutine %d: %+v follows %+v", g, span, spans[i-1])
				}
				if born && span.State == Blocked && span.Stack == nil && span.Reason != Unknown {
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

func TestSchedulerDelayIsThePercentileOfTheRangeAlone(t *testing.T) {
	var segments []*Segment
	for first := clock.Time(0); first < 2000; first += 1000 {
		segment := &Segment{start: first}
		for i := range clock.Time(1000) {
			segment.delayed = append(segment.delayed, first+i)
			segment.delays = append(segment.delays, delay{at: first + 999 - i, length: first + 999 - i})
		}
		segments = append(segments, segment)
	}
	var p report.Process
	if Join(segments, 2000).Measure(Range{5, 1005}, &p); p.SchedDelay != 994 {
		t.Errorf("the 99th percentile of 5 to 1004 is %d", p.SchedDelay)
	}
}
