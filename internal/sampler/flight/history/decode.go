package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/report"
)

// Decode reads a generation that began at start. Without its idle goroutines it
// is smaller, and complete only after the generations that come before it.
func Decode(raw *generation.Raw, start clock.Time, withIdle bool, names *Stacks) (*Segment, error) {
	r, err := raw.Open(withIdle)
	if err != nil {
		return nil, err
	}
	const bytesPerStep = 4
	steps := raw.Goroutines(withIdle) + int(raw.Events/bytesPerStep)
	d := decoder{
		seg: &Segment{start: start, stacks: []report.Stack{nil}}, reader: r, names: names,
		stackOf: map[uint64]uint32{}, tips: []Reason{Unknown},
		steps: make([]step, 0, steps), goroutines: make([]goroutine, 0, raw.Goroutines(withIdle)),
	}
	if err := r.Each(d.event); err != nil {
		return nil, err
	}
	return d.finish(), nil
}

type decoder struct {
	seg     *Segment
	reader  *generation.Reader
	names   *Stacks
	stackOf map[uint64]uint32
	tips    []Reason // what each stack's innermost function says of a wait

	steps      []step      // in the order of the trace
	goroutines []goroutine // by the reader's numbers
	pauseBegan clock.Time
}

type goroutine struct {
	last  int // index into steps, if it has any
	steps uint32

	assisting   bool
	assistBegan clock.Time
}

func (d *decoder) event(ev *generation.Event) {
	now := d.seg.start + ev.At
	for int(ev.Goroutine) >= len(d.goroutines) {
		d.goroutines = append(d.goroutines, goroutine{})
	}
	switch ev.Kind {
	case generation.Transition:
		d.transition(ev, now)
	case generation.AssistBegin, generation.AssistActive, generation.AssistEnd:
		d.assist(ev, now)
	case generation.Collection:
		d.seg.cycles = append(d.seg.cycles, now)
	case generation.WorldStopping:
		if strings.HasPrefix(d.reader.String(ev.Text), "GC") {
			d.pauseBegan = now
		}
	case generation.WorldStarted:
		if d.pauseBegan != 0 {
			d.seg.pauses, d.pauseBegan = append(d.seg.pauses, Range{d.pauseBegan, now}), 0
		}
	case generation.Sample:
		if stack := d.stack(ev.Stack); ev.Goroutine != 0 && stack != 0 {
			d.seg.samples = append(d.seg.samples, sample{d.reader.ID(ev.Goroutine), now, stack})
		}
	}
}

func (d *decoder) transition(ev *generation.Event, now clock.Time) {
	g := &d.goroutines[ev.Goroutine]
	next := step{at: now, stack: d.stack(ev.Stack)}
	last := &step{}
	if g.steps > 0 {
		last = &d.steps[g.last]
	}

	switch ev.From {
	case generation.Unknown:
		next.at, next.carried = d.seg.start, true
	case generation.Gone:
		birth := Birth{Goroutine: d.reader.ID(ev.Goroutine), Parent: d.reader.ID(ev.Cause), At: now}
		if stack := d.seg.stacks[next.stack]; stack != nil {
			birth.Func = stack[0].Func
		}
		d.seg.births = append(d.seg.births, birth)
	case generation.Waiting:
		if last.state == Blocked && ev.Cause != 0 {
			last.waker, last.wake = d.reader.ID(ev.Cause), d.stack(ev.CauseStack)
			if d.tips[last.wake] == Mutex {
				d.seg.handovers = append(d.seg.handovers, handover{now, d.reader.ID(ev.Goroutine)})
			}
		}
	case generation.Runnable:
		if last.state == Woken && !last.carried || last.state == Preempted {
			d.seg.delays = append(d.seg.delays, delay{now, now - last.at})
		}
	}

	switch ev.To {
	case generation.Running:
		next.state, next.stack = Running, 0
	case generation.Runnable:
		switch {
		case ev.From == generation.Running:
			next.state = Preempted
		case last.state == Preempted:
			return
		default:
			next.state = Woken
		}
	case generation.Waiting:
		word := d.reader.String(ev.Text)
		next.state, next.reason = Blocked, reasonOf(word, d.tips[next.stack])
		if word == "preempted" { // the runtime suspended it to look at its stack
			next.state, next.reason = Preempted, Unknown
		}
	case generation.Syscall:
		next.state = Syscall
	default:
		next.state = gone
	}
	if !g.assisting || next.state == gone {
		d.add(ev.Goroutine, next)
	}
}

// assist makes one step of a goroutine's help for the collector, with its waits.
func (d *decoder) assist(ev *generation.Event, now clock.Time) {
	switch g := &d.goroutines[ev.Goroutine]; {
	case g.steps == 0:
	case ev.Kind == generation.AssistBegin:
		g.assisting, g.assistBegan = true, now
		d.add(ev.Goroutine, step{at: now, state: Assisting, stack: d.stack(ev.Stack)})
	case ev.Kind == generation.AssistActive:
		g.assisting, g.assistBegan = true, d.seg.start
		d.steps[g.last].state, d.steps[g.last].reason = Assisting, Unknown
	case g.assisting:
		g.assisting = false
		d.seg.assists = append(d.seg.assists, Range{g.assistBegan, now})
		d.add(ev.Goroutine, step{at: now, state: Running})
	}
}

func (d *decoder) add(number uint32, s step) {
	g := &d.goroutines[number]
	s.owner, g.last = number, len(d.steps)
	g.steps++
	d.steps = append(d.steps, s)
}

func (d *decoder) stack(id uint64) uint32 {
	if id == 0 {
		return 0
	}
	index, ok := d.stackOf[id]
	if !ok {
		if stack := d.names.name(d.reader, id); stack != nil {
			index = uint32(len(d.seg.stacks))
			d.seg.stacks, d.tips = append(d.seg.stacks, stack), append(d.tips, reasonAt(stack))
		}
		d.stackOf[id] = index
	}
	return index
}

func (d *decoder) groupSteps() {
	type numbered struct {
		id     uint64
		number uint32
	}
	order := make([]numbered, len(d.goroutines))
	for i := range order {
		order[i] = numbered{d.reader.ID(uint32(i)), uint32(i)}
	}
	slices.SortFunc(order, func(a, b numbered) int { return cmp.Compare(a.id, b.id) })

	seg := d.seg
	seg.ids, seg.first = make([]uint64, len(order)), make([]uint32, len(order)+1)
	place := make([]uint32, len(order))
	for i, g := range order {
		seg.ids[i], place[g.number] = g.id, seg.first[i]
		seg.first[i+1] = seg.first[i] + d.goroutines[g.number].steps
	}
	seg.steps = make([]step, len(d.steps))
	for _, s := range d.steps {
		seg.steps[place[s.owner]] = s
		place[s.owner]++
	}
}

// finish arranges what was read for look-ups.
func (d *decoder) finish() *Segment {
	d.groupSteps()
	seg := d.seg
	slices.SortStableFunc(seg.births, func(a, b Birth) int { return cmp.Compare(a.Goroutine, b.Goroutine) })
	seg.byParent = make([]int32, len(seg.births))
	for i := range seg.byParent {
		seg.byParent[i] = int32(i)
	}
	slices.SortFunc(seg.byParent, func(a, b int32) int {
		return cmp.Or(cmp.Compare(seg.births[a].Parent, seg.births[b].Parent), cmp.Compare(seg.births[a].At, seg.births[b].At))
	})
	slices.SortFunc(seg.samples, func(a, b sample) int { return cmp.Or(cmp.Compare(a.goroutine, b.goroutine), cmp.Compare(a.at, b.at)) })

	seg.delayed = make([]clock.Time, len(seg.delays))
	for i, delay := range seg.delays {
		seg.delayed[i] = delay.at
	}
	slices.SortFunc(seg.delays, func(a, b delay) int { return cmp.Compare(b.length, a.length) })
	return seg
}
