package generation

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Reader gives the events of one generation, once.
type Reader struct {
	tables
	raw     *Raw
	threads []*thread // those with events left, the earliest first
	samples [][]byte

	numberOf   map[uint64]uint32
	goroutines []goroutine
	visit      func(*Event)
	event      Event
	now        time.Duration
}

type goroutine struct {
	id    uint64
	turn  uint64 // how often it was started or woken, which orders its events
	state State
}

// thread is the events of one OS thread, which are in order.
type thread struct {
	batches []batch
	cursor
	running uint32

	// Its next event.
	kind  byte
	ticks uint64
	args  [4]uint64
}

// Open returns a reader. In a large process most of a generation only says that
// goroutines are still idle, and that can be left out.
func (g *Raw) Open(withIdle bool) (*Reader, error) {
	r := &Reader{
		tables: tables{strings: map[uint64]string{}, stacks: map[uint64][]byte{}},
		raw:    g, numberOf: make(map[uint64]uint32, g.Goroutines(withIdle)), goroutines: make([]goroutine, 1, 1+g.Goroutines(withIdle)),
	}
	byID := map[uint64]*thread{}
	for _, b := range g.batches {
		c := cursor{data: b.body[1:]}
		switch {
		case b.thread != noThread || b.listsIdle() && withIdle:
			if byID[b.thread] == nil {
				byID[b.thread] = new(thread)
				r.threads = append(r.threads, byID[b.thread])
			}
			byID[b.thread].batches = append(byID[b.thread].batches, b)
		case b.body[0] == evStrings:
			r.addStrings(&c)
		case b.body[0] == evStacks:
			r.addStacks(&c)
		case b.body[0] == evCPUSamples:
			r.samples = append(r.samples, c.data)
		}
		if c.bad {
			return nil, r.broken("a table")
		}
	}
	return r, nil
}

// Goroutines estimates how many a reader will meet.
func (g *Raw) Goroutines(withIdle bool) int {
	const active, bytesPerIdle = 64, 14
	if withIdle {
		return active + int(g.Idle/bytesPerIdle)
	}
	return active
}

func (r *Reader) broken(what string) error {
	return fmt.Errorf("%w: generation %d has %s that cannot be read", ErrFormat, r.raw.Number, what)
}

// ID returns the runtime's id of an event's goroutine, or 0 for none.
func (r *Reader) ID(goroutine uint32) uint64 { return r.goroutines[goroutine].id }

// Each calls visit for every event, in order. The event is valid during the call.
func (r *Reader) Each(visit func(*Event)) error {
	r.visit = visit
	for _, t := range r.threads {
		if t.advance(); t.bad {
			return r.broken("an event")
		}
	}
	earlier := func(a, b *thread) int { return cmp.Compare(a.ticks, b.ticks) }
	slices.SortStableFunc(r.threads, earlier)

	for len(r.threads) > 0 {
		// Clocks are too coarse to order threads by themselves, so an event
		// waits for those that must have come before it.
		i := 0
		for !r.apply(r.threads[i]) {
			if i++; i == len(r.threads) {
				return r.broken("an order of events")
			}
		}
		t := r.threads[i]
		if more := t.advance(); t.bad {
			return r.broken("an event")
		} else if !more {
			r.threads = slices.Delete(r.threads, i, i+1)
			continue
		}
		for ; i+1 < len(r.threads) && r.threads[i+1].ticks < t.ticks; i++ {
			r.threads[i], r.threads[i+1] = r.threads[i+1], t
		}
	}
	return r.eachSample()
}

// advance reads the thread's next event, and reports whether it has one.
func (t *thread) advance() bool {
	if len(t.data) == 0 {
		if len(t.batches) == 0 {
			return false
		}
		t.data, t.ticks, t.batches = t.batches[0].body, t.batches[0].ticks, t.batches[1:]
	}
	t.kind, t.data = t.data[0], t.data[1:]
	if numbers[t.kind] == 0 {
		t.fail()
		return false
	}
	t.ticks += t.number()
	for i := range numbers[t.kind] - 1 {
		t.args[i] = t.number()
	}
	return true
}

func (r *Reader) since(ticks uint64) time.Duration {
	return time.Duration(float64(max(0, int64(ticks-r.raw.beganTicks))) * r.raw.tick)
}

func (r *Reader) number(id uint64) uint32 {
	n, ok := r.numberOf[id]
	if !ok {
		n = uint32(len(r.goroutines))
		r.numberOf[id], r.goroutines = n, append(r.goroutines, goroutine{id: id})
	}
	return n
}

func (r *Reader) emit(t *thread, ev Event) {
	// No two are simultaneous, so that each state lasts.
	r.now = max(r.now+1, r.since(t.ticks))
	r.event = ev
	r.event.At = r.now
	r.visit(&r.event)
}

func (r *Reader) eachSample() error {
	for _, data := range r.samples {
		for c := (cursor{data: data}); len(c.data) > 0; {
			c.expect(evCPUSample)
			ticks, _, _, id, stack := c.number(), c.number(), c.number(), c.number(), c.number()
			if c.bad {
				return r.broken("a CPU sample")
			}
			r.event = Event{Kind: Sample, At: r.since(ticks), Goroutine: r.numberOf[id], Stack: stack}
			r.visit(&r.event)
		}
	}
	return nil
}
