package generation

import (
	"bytes"
	"errors"
	rtrace "runtime/trace"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

func record(t testing.TB) *rtrace.FlightRecorder {
	flight := rtrace.NewFlightRecorder(rtrace.FlightRecorderConfig{MinAge: time.Minute})
	if err := flight.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(flight.Stop)
	return flight
}

func split(t *testing.T, flight *rtrace.FlightRecorder, s Splitter) []*Raw {
	if _, err := flight.WriteTo(&s); err != nil {
		t.Fatal(err)
	}
	return s.Generations
}

func goroutinesIn(t *testing.T, g *Raw, withIdle bool) int {
	r, err := g.Open(withIdle)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[uint32]bool{}
	if err := r.Each(func(ev *Event) { seen[ev.Goroutine] = true }); err != nil {
		t.Fatal(err)
	}
	return len(seen)
}

func TestEachGenerationComesOnceAndDecodesAlone(t *testing.T) {
	const idle = 100
	for range idle {
		go func() { <-t.Context().Done() }()
	}
	flight := record(t)
	var newest uint64
	var last *Raw
	for range 4 {
		for _, g := range split(t, flight, Splitter{After: newest, Limit: 1 << 20}) {
			if newest != 0 && (g.Number != newest+1 || g.Began <= last.Began) {
				t.Fatalf("generation %d at %d follows %d at %d", g.Number, g.Began, newest, last.Began)
			}
			newest, last = g.Number, g
		}
	}
	if all, active := goroutinesIn(t, last, true), goroutinesIn(t, last, false); all < idle || active > idle/2 {
		t.Errorf("%d goroutines, and %d without the idle ones", all, active)
	}
}

func TestGenerationPastTheLimitIsOnlyMeasured(t *testing.T) {
	if g := split(t, record(t), Splitter{Limit: 100})[0]; g.Kept() || g.Size <= 100 || g.Began == 0 {
		t.Errorf("%+v", g)
	}
}

func TestOriginPutsGenerationsOnOurClock(t *testing.T) {
	before := clock.Now()
	flight := record(t)
	after := clock.Now()
	MarkClock()
	generations := split(t, flight, Splitter{Limit: 1 << 20})
	origin, err := Origin(generations)
	if began := clock.Time(generations[0].Began - origin); err != nil || began < before-time.Millisecond || began > after {
		t.Errorf("it began at %v, want %v to %v: %v", began, before, after, err)
	}
}

// writes keeps each write, with a mark between them.
type writes struct{ bytes.Buffer }

var between = []byte("\xff-\xfe")

func (w *writes) Write(p []byte) (int, error) {
	w.Buffer.Write(p)
	w.Buffer.Write(between)
	return len(p), nil
}

func FuzzReading(f *testing.F) {
	var seed writes
	flight := record(f)
	if _, err := flight.WriteTo(&seed); err != nil {
		f.Fatal(err)
	}
	flight.Stop()
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 5000
		s := Splitter{Limit: limit}
		for p := range bytes.SplitSeq(data, between) {
			if _, err := s.Write(p); err != nil && !errors.Is(err, ErrFormat) {
				t.Fatal(err)
			}
		}
		var kept int64
		for _, g := range s.Generations {
			if g.Kept() {
				kept += g.Size
			}
			if r, err := g.Open(true); err == nil {
				_ = r.Each(func(ev *Event) {
					r.ID(ev.Goroutine)
					for f := range r.Frames(ev.Stack) {
						_ = r.String(f.Func)
					}
				})
			}
		}
		if kept > limit {
			t.Errorf("kept %d bytes", kept)
		}
	})
}
