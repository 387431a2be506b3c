package trace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/pprof"
	rtrace "runtime/trace"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/exp/trace"

	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
)

// everything does, until stop is closed, all that makes events.
func everything(t *testing.T, stop chan struct{}) (wait func()) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	var mu sync.Mutex
	var garbage [][]*int
	var workers sync.WaitGroup
	for _, work := range []func(){
		func() {
			if resp, err := server.Client().Get(server.URL); err == nil {
				resp.Body.Close()
			}
		},
		func() {
			mu.Lock()
			defer mu.Unlock()
			garbage = append(garbage[:len(garbage)%256], make([]*int, 8<<10))
			runtime.Gosched()
		},
		func() {
			next, done := iter.Pull(slices.Values([]int{1, 2}))
			next()
			done()
		},
		func() {
			ctx, task := rtrace.NewTask(context.Background(), "task")
			rtrace.WithRegion(ctx, "region", func() { rtrace.Log(ctx, "category", "message") })
			task.End()
			for began := time.Now(); time.Since(began) < time.Millisecond; {
				runtime.KeepAlive(began)
			}
		},
	} {
		for range 3 {
			workers.Go(func() {
				for {
					select {
					case <-stop:
						return
					case <-time.After(100 * time.Microsecond):
						work()
					}
				}
			})
		}
	}
	return workers.Wait
}

// fact is an event in a form that both readers can give.
type fact struct {
	what string
	at   time.Duration // on the monotonic clock
}

// facts are by goroutine; 0 has the process's, and samples have the negative id.
type facts map[int64][]fact

func (f facts) add(goroutine int64, at time.Duration, what ...any) {
	f[goroutine] = append(f[goroutine], fact{fmt.Sprintln(what...), at})
}

func ourFacts(t *testing.T, generations []*generation.Raw) facts {
	found := facts{}
	states := [...]trace.GoState{trace.GoUndetermined, trace.GoRunnable, trace.GoRunning, trace.GoSyscall, trace.GoWaiting, trace.GoNotExist}
	for _, g := range generations {
		r, err := g.Open(true)
		if err != nil {
			t.Fatal(err)
		}
		frames := func(id uint64) (stack []trace.StackFrame) {
			for f := range r.Frames(id) {
				stack = append(stack, trace.StackFrame{PC: uint64(f.PC), Func: r.String(f.Func), File: r.String(f.File), Line: uint64(f.Line)})
			}
			return stack
		}
		if err := r.Each(func(ev *generation.Event) {
			id, at := int64(r.ID(ev.Goroutine)), time.Duration(g.Began)+ev.At
			switch {
			case ev.Kind == generation.Transition && ev.From == generation.Unknown:
				found.add(id, at, "is", states[ev.To], frames(ev.Stack))
			case ev.Kind == generation.Transition && (ev.From == generation.Waiting || ev.From == generation.Gone):
				found.add(id, at, states[ev.From], states[ev.To], frames(ev.Stack), r.ID(ev.Cause), frames(ev.CauseStack))
			case ev.Kind == generation.Transition:
				found.add(id, at, states[ev.From], states[ev.To], frames(ev.Stack), r.String(ev.Text))
			case ev.Kind == generation.AssistBegin || ev.Kind == generation.AssistEnd:
				found.add(id, at, "assist", frames(ev.Stack))
			case ev.Kind == generation.WorldStopping:
				found.add(0, at, "stop-the-world ("+r.String(ev.Text)+")")
			case ev.Kind == generation.Collection:
				found.add(0, at, "GC concurrent mark phase")
			case ev.Kind == generation.Sample && id != 0:
				found.add(-id, at, frames(ev.Stack))
			}
		}); err != nil {
			t.Fatal(err)
		}
	}
	return found
}

func referenceFacts(t *testing.T, snapshot io.Reader) facts {
	found := facts{}
	frames := func(stack trace.Stack) []trace.StackFrame { return slices.Collect(stack.Frames()) }
	var offset time.Duration
	// A generation may lack a goroutine of the one before, yet have its end as a
	// coroutine or a late sample of it. We read each generation by itself.
	named, samples := map[int64]bool{}, facts{}
	endGeneration := func() {
		for id, own := range samples {
			if named[id] {
				found[-id] = append(found[-id], own...)
			}
		}
		clear(named)
		clear(samples)
	}
	r, err := trace.NewReader(snapshot)
	for err == nil {
		var ev trace.Event
		if ev, err = r.ReadEvent(); err != nil {
			break
		}
		at := time.Duration(ev.Time()) + offset
		switch kind := ev.Kind(); {
		case kind == trace.EventSync && ev.Sync().ClockSnapshot != nil:
			offset = time.Duration(ev.Sync().ClockSnapshot.Mono) - time.Duration(ev.Sync().ClockSnapshot.Trace)
			endGeneration()
		case kind == trace.EventStateTransition && ev.StateTransition().Resource.Kind == trace.ResourceGoroutine:
			change := ev.StateTransition()
			id := int64(change.Resource.Goroutine())
			from, to := change.Goroutine()
			if from == trace.GoRunning && to == trace.GoNotExist && !named[id] {
				continue
			}
			cause := int64(ev.Goroutine())
			if named[id] = true; !named[cause] {
				cause = 0
			}
			switch from {
			case trace.GoUndetermined, to:
				found.add(id, at, "is", to, frames(change.Stack))
			case trace.GoWaiting, trace.GoNotExist:
				found.add(id, at, from, to, frames(change.Stack), cause, frames(ev.Stack()))
			default:
				found.add(id, at, from, to, frames(change.Stack), change.Reason)
			}
		case (kind == trace.EventRangeBegin || kind == trace.EventRangeEnd) && ev.Range().Name == "GC mark assist":
			found.add(int64(ev.Goroutine()), at, "assist", frames(ev.Stack()))
		case kind == trace.EventRangeBegin && ev.Range().Name != "GC incremental sweep":
			found.add(0, at, ev.Range().Name)
		case kind == trace.EventStackSample && ev.Goroutine() > 0:
			samples.add(int64(ev.Goroutine()), at, frames(ev.Stack()))
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	endGeneration()
	return found
}

func TestEventsAgreeWithGosOwnDecoder(t *testing.T) {
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	stop := make(chan struct{})
	wait := everything(t, stop)
	flight := rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: time.Minute})
	if err := flight.Start(); err != nil {
		t.Fatal(err)
	}
	defer flight.Stop()
	for range 4 {
		time.Sleep(30 * time.Millisecond)
		runtime.GC()
		if _, err := flight.WriteTo(io.Discard); err != nil { // which ends a generation
			t.Fatal(err)
		}
	}
	close(stop)
	wait()
	var snapshot bytes.Buffer
	splitter := generation.Splitter{Limit: 1 << 30}
	if _, err := flight.WriteTo(io.MultiWriter(&snapshot, &splitter)); err != nil {
		t.Fatal(err)
	}

	got, want := ourFacts(t, splitter.Generations), referenceFacts(t, &snapshot)
	if len(got) != len(want) || len(want) < 20 {
		t.Errorf("%d goroutines, want %d", len(got), len(want))
	}
	events, moved := 0, 0
	for id, want := range want {
		if len(got[id]) != len(want) {
			t.Fatalf("goroutine %d has %d events, want %d", id, len(got[id]), len(want))
		}
		for i, fact := range want {
			if got[id][i].what != fact.what {
				t.Fatalf("event %d of goroutine %d is\n%swant\n%s", i, id, got[id][i].what, fact.what)
			}
			// The reference moves a generation's first events behind the last of the one before.
			if events++; fact.at-got[id][i].at > 10*time.Microsecond {
				moved++
			} else if got[id][i].at-fact.at > 10*time.Microsecond {
				t.Fatalf("event %d of goroutine %d is at %v, want %v", i, id, got[id][i].at, fact.at)
			}
		}
	}
	if moved > events/2 {
		t.Errorf("the clocks disagree: %d of %d events are early", moved, events)
	}
}
