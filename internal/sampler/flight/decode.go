package flight

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/report"
)

// decode reads a generation that began at start. Without its idle goroutines it
// is smaller, and complete only after the generations that come before it.
func decode(raw *generation.Raw, start clock.Time, withIdle bool, names *stack.Table) (*evidence.Generation, error) {
	r, err := raw.Open(withIdle)
	if err != nil {
		return nil, err
	}
	const bytesPerEvent = 4
	events := raw.Goroutines(withIdle) + int(raw.Events/bytesPerEvent)
	d := decoder{
		gen: &evidence.Generation{Start: start, Stacks: []report.Stack{nil}}, reader: r, names: names,
		stackOf: map[uint64]uint32{}, tips: []evidence.Reason{evidence.Unknown},
		events: make([]evidence.Event, 0, events), owners: make([]uint32, 0, events), goroutines: make([]goroutine, 0, raw.Goroutines(withIdle)),
	}
	if err := r.Each(d.event); err != nil {
		return nil, err
	}
	return d.finish(), nil
}

type decoder struct {
	gen     *evidence.Generation
	reader  *generation.Reader
	names   *stack.Table
	stackOf map[uint64]uint32
	tips    []evidence.Reason // what each stack's innermost function says of a wait

	events     []evidence.Event // in the order of the trace
	owners     []uint32         // the number of each one's goroutine
	goroutines []goroutine      // by the reader's numbers
	pauseBegan clock.Time
}

type goroutine struct {
	last   int // index into events, if it has any
	events uint32

	assisting   bool
	assistBegan clock.Time
}

func (d *decoder) event(ev *generation.Event) {
	now := d.gen.Start + ev.At
	for int(ev.Goroutine) >= len(d.goroutines) {
		d.goroutines = append(d.goroutines, goroutine{})
	}
	switch ev.Kind {
	case generation.Transition:
		d.transition(ev, now)
	case generation.AssistBegin, generation.AssistActive, generation.AssistEnd:
		d.assist(ev, now)
	case generation.Collection:
		d.gen.Cycles = append(d.gen.Cycles, now)
	case generation.WorldStopping:
		if strings.HasPrefix(d.reader.String(ev.Text), "GC") {
			d.pauseBegan = now
		}
	case generation.WorldStarted:
		if d.pauseBegan != 0 {
			d.gen.Pauses, d.pauseBegan = append(d.gen.Pauses, evidence.Range{From: d.pauseBegan, To: now}), 0
		}
	case generation.Sample:
		if frames := d.stack(ev.Stack); ev.Goroutine != 0 && frames != 0 {
			d.gen.CPUSamples = append(d.gen.CPUSamples, evidence.CPUSample{Goroutine: d.reader.ID(ev.Goroutine), At: now, Stack: frames})
		}
	}
}

func (d *decoder) transition(ev *generation.Event, now clock.Time) {
	g := &d.goroutines[ev.Goroutine]
	next := evidence.Event{At: now, Stack: d.stack(ev.Stack)}
	last := &evidence.Event{}
	if g.events > 0 {
		last = &d.events[g.last]
	}

	switch ev.From {
	case generation.Unknown:
		next.At, next.Carried = d.gen.Start, true
	case generation.Gone:
		birth := evidence.Birth{Goroutine: d.reader.ID(ev.Goroutine), Parent: d.reader.ID(ev.Cause), At: now}
		if frames := d.gen.Stacks[next.Stack]; frames != nil {
			birth.Func = frames[0].Func
		}
		d.gen.Births = append(d.gen.Births, birth)
	case generation.Waiting:
		if last.State == evidence.Blocked && ev.Cause != 0 {
			last.Waker, last.Wake = d.reader.ID(ev.Cause), d.stack(ev.CauseStack)
			if d.tips[last.Wake] == evidence.Mutex {
				d.gen.Handovers = append(d.gen.Handovers, evidence.Handover{At: now, Woken: d.reader.ID(ev.Goroutine)})
			}
		}
	case generation.Runnable:
		if last.State == evidence.Woken && !last.Carried || last.State == evidence.Preempted {
			d.gen.Delays = append(d.gen.Delays, evidence.Delay{At: now, Length: now - last.At})
		}
	}

	switch ev.To {
	case generation.Running:
		next.State, next.Stack = evidence.Running, 0
	case generation.Runnable:
		switch {
		case ev.From == generation.Running:
			next.State = evidence.Preempted
		case last.State == evidence.Preempted:
			return
		default:
			next.State = evidence.Woken
		}
	case generation.Waiting:
		word := d.reader.String(ev.Text)
		next.State, next.Reason = evidence.Blocked, reasonOf(word, d.tips[next.Stack])
		if word == "preempted" { // the runtime suspended it to look at its stack
			next.State, next.Reason = evidence.Preempted, evidence.Unknown
		}
	case generation.Syscall:
		next.State = evidence.Syscall
	default:
		next.State = evidence.Gone
	}
	if !g.assisting || next.State == evidence.Gone {
		d.add(ev.Goroutine, next)
	}
}

// assist makes one event of a goroutine's help for the collector, with its waits.
func (d *decoder) assist(ev *generation.Event, now clock.Time) {
	switch g := &d.goroutines[ev.Goroutine]; {
	case g.events == 0:
	case ev.Kind == generation.AssistBegin:
		g.assisting, g.assistBegan = true, now
		d.add(ev.Goroutine, evidence.Event{At: now, State: evidence.Assisting, Stack: d.stack(ev.Stack)})
	case ev.Kind == generation.AssistActive:
		g.assisting, g.assistBegan = true, d.gen.Start
		d.events[g.last].State, d.events[g.last].Reason = evidence.Assisting, evidence.Unknown
	case g.assisting:
		g.assisting = false
		d.gen.Assists = append(d.gen.Assists, evidence.Range{From: g.assistBegan, To: now})
		d.add(ev.Goroutine, evidence.Event{At: now, State: evidence.Running})
	}
}

func (d *decoder) add(number uint32, s evidence.Event) {
	g := &d.goroutines[number]
	d.owners, g.last = append(d.owners, number), len(d.events)
	g.events++
	d.events = append(d.events, s)
}

func (d *decoder) stack(id uint64) uint32 {
	if id == 0 {
		return 0
	}
	index, ok := d.stackOf[id]
	if !ok {
		if frames := d.name(id); frames != nil {
			index = uint32(len(d.gen.Stacks))
			d.gen.Stacks, d.tips = append(d.gen.Stacks, frames), append(d.tips, reasonAt(frames))
		}
		d.stackOf[id] = index
	}
	return index
}

func (d *decoder) groupEvents() {
	type numbered struct {
		id     uint64
		number uint32
	}
	order := make([]numbered, len(d.goroutines))
	for i := range order {
		order[i] = numbered{d.reader.ID(uint32(i)), uint32(i)}
	}
	slices.SortFunc(order, func(a, b numbered) int { return cmp.Compare(a.id, b.id) })

	gen := d.gen
	gen.IDs, gen.First = make([]uint64, len(order)), make([]uint32, len(order)+1)
	place := make([]uint32, len(order))
	for i, g := range order {
		gen.IDs[i], place[g.number] = g.id, gen.First[i]
		gen.First[i+1] = gen.First[i] + d.goroutines[g.number].events
	}
	gen.Events = make([]evidence.Event, len(d.events))
	for i, owner := range d.owners {
		gen.Events[place[owner]] = d.events[i]
		place[owner]++
	}
}

// finish arranges what was read for look-ups.
func (d *decoder) finish() *evidence.Generation {
	d.groupEvents()
	gen := d.gen
	slices.SortStableFunc(gen.Births, func(a, b evidence.Birth) int { return cmp.Compare(a.Goroutine, b.Goroutine) })
	gen.ByParent = make([]int32, len(gen.Births))
	for i := range gen.ByParent {
		gen.ByParent[i] = int32(i)
	}
	slices.SortFunc(gen.ByParent, func(a, b int32) int {
		return cmp.Or(cmp.Compare(gen.Births[a].Parent, gen.Births[b].Parent), cmp.Compare(gen.Births[a].At, gen.Births[b].At))
	})
	slices.SortFunc(gen.CPUSamples, func(a, b evidence.CPUSample) int {
		return cmp.Or(cmp.Compare(a.Goroutine, b.Goroutine), cmp.Compare(a.At, b.At))
	})

	gen.Delayed = make([]clock.Time, len(gen.Delays))
	for i, delay := range gen.Delays {
		gen.Delayed[i] = delay.At
	}
	slices.SortFunc(gen.Delays, func(a, b evidence.Delay) int { return cmp.Compare(b.Length, a.Length) })
	return gen
}

// sizeOf returns the memory that a generation holds, in bytes.
func sizeOf(g *evidence.Generation) int64 {
	size := bytesIn(g.Stacks) + bytesIn(g.IDs) + bytesIn(g.First) + bytesIn(g.Events) + bytesIn(g.Births) + bytesIn(g.ByParent) +
		bytesIn(g.CPUSamples) + bytesIn(g.Handovers) + bytesIn(g.Cycles) + bytesIn(g.Pauses) + bytesIn(g.Assists) + bytesIn(g.Delayed) + bytesIn(g.Delays)
	for _, frames := range g.Stacks {
		size += bytesIn(frames) // usually shared, but not for ever
	}
	return size
}

func bytesIn[E any](s []E) int64 { return int64(cap(s)) * int64(reflect.TypeFor[E]().Size()) }
