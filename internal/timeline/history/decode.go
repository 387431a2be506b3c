package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/exp/trace"

	"github.com/tailprof/tailprof/internal/clock"
	"github.com/tailprof/tailprof/internal/timeline/generation"
	"github.com/tailprof/tailprof/report"
)

// Decode reads a generation that began at start. Without its idle goroutines it
// is cheaper, and complete only after the generations that come before it.
func Decode(raw *generation.Raw, start clock.Time, withIdle bool, names *Stacks) (*Segment, error) {
	r, err := raw.Open(withIdle)
	if err != nil {
		return nil, err
	}
	const bytesPerStep, bytesPerIdle = 3, 12
	idle := int64(0)
	if withIdle {
		idle = raw.Idle / bytesPerIdle
	}
	d := decoder{
		seg:        &Segment{start: start, stacks: []report.Stack{nil}},
		names:      names,
		stackOf:    map[trace.Stack]uint32{trace.NoStack: 0},
		indexOf:    make(map[trace.GoID]uint32, idle),
		tips:       []Reason{Unknown},
		steps:      make([]step, 0, raw.Events/bytesPerStep+idle),
		goroutines: make([]goroutine, 0, idle+64),
	}
	for {
		ev, err := r.ReadEvent()
		if errors.Is(err, io.EOF) {
			return d.finish(), nil
		}
		if err != nil {
			// The decoder follows its first line with a dump of its state.
			first, _, _ := strings.Cut(err.Error(), "\n")
			return nil, fmt.Errorf("generation %d: %s", raw.Number, first)
		}
		d.event(&ev)
	}
}

type decoder struct {
	seg     *Segment
	names   *Stacks
	stackOf map[trace.Stack]uint32
	tips    []Reason // what each stack's innermost function says of a wait
	began   trace.Time

	steps      []step // in the order of the trace
	indexOf    map[trace.GoID]uint32
	goroutines []goroutine
	pauseBegan clock.Time
}

type goroutine struct {
	id    uint64
	last  int // index into steps, or -1
	steps uint32

	assisting   bool
	assistBegan clock.Time
	assistStack uint32
}

func (d *decoder) event(ev *trace.Event) {
	now := d.seg.start + clock.Time(max(0, ev.Time()-d.began))
	switch kind := ev.Kind(); kind {
	case trace.EventSync:
		if clocks := ev.Sync().ClockSnapshot; clocks != nil {
			d.began = clocks.Trace
		}
	case trace.EventStateTransition:
		if change := ev.StateTransition(); change.Resource.Kind == trace.ResourceGoroutine {
			d.transition(ev, &change, now)
		}
	case trace.EventRangeBegin, trace.EventRangeActive, trace.EventRangeEnd:
		d.collector(ev, kind, now)
	case trace.EventStackSample:
		if stack := d.stack(ev.Stack()); ev.Goroutine() > 0 && stack != 0 {
			d.seg.samples = append(d.seg.samples, sample{uint64(ev.Goroutine()), now, stack})
		}
	}
}

func (d *decoder) transition(ev *trace.Event, change *trace.StateTransition, now clock.Time) {
	from, to := change.Goroutine()
	index := d.index(change.Resource.Goroutine())
	g := &d.goroutines[index]
	next := step{at: now, stack: d.stack(change.Stack)}
	var last step
	if g.last >= 0 {
		last = d.steps[g.last]
	}

	switch from {
	case trace.GoUndetermined:
		// It has been so since the generation began, whenever the runtime says it.
		next.at, next.carried = d.seg.start, true
	case trace.GoNotExist:
		birth := Birth{Goroutine: g.id, Parent: uint64(max(0, ev.Goroutine())), At: now}
		if stack := d.seg.stacks[next.stack]; stack != nil {
			birth.Func = stack[0].Func
		}
		d.seg.births = append(d.seg.births, birth)
	case trace.GoWaiting:
		if last.state == Blocked && ev.Goroutine() > 0 {
			wake := d.stack(ev.Stack())
			d.steps[g.last].waker, d.steps[g.last].wake = uint64(ev.Goroutine()), wake
			if d.tips[wake] == Mutex {
				d.seg.handovers = append(d.seg.handovers, handover{now, g.id})
			}
		}
	case trace.GoRunnable:
		if g.last >= 0 && !last.carried {
			d.seg.delays = append(d.seg.delays, delay{now, now - last.at})
		}
	}

	switch to {
	case trace.GoRunning:
		next.state, next.stack = Running, 0
		if g.assisting {
			next.state, next.stack = Assisting, g.assistStack
		}
	case trace.GoRunnable:
		switch {
		case from == trace.GoRunning:
			next.state = Preempted
		case last.state == Preempted:
			return
		default:
			next.state = Woken
		}
	case trace.GoWaiting:
		next.state, next.reason = Blocked, reasonOf(change.Reason, d.tips[next.stack])
		if change.Reason == "preempted" { // the runtime suspended it to look at its stack
			next.state, next.reason = Preempted, Unknown
		}
	case trace.GoSyscall:
		next.state = Syscall
	default:
		next.state = gone
	}
	if g.assisting && next.state != gone {
		next.state, next.reason, next.stack = Assisting, Unknown, g.assistStack
	}
	d.add(index, next)
}

func (d *decoder) collector(ev *trace.Event, kind trace.EventKind, now clock.Time) {
	switch r := ev.Range(); {
	case r.Name == "GC mark assist":
		d.assist(d.index(r.Scope.Goroutine()), ev, kind, now)
	case r.Name == "GC concurrent mark phase" && kind == trace.EventRangeBegin:
		d.seg.cycles = append(d.seg.cycles, now)
	case strings.HasPrefix(r.Name, "stop-the-world (GC"):
		if kind == trace.EventRangeBegin {
			d.pauseBegan = now
		} else if d.pauseBegan != 0 {
			d.seg.pauses = append(d.seg.pauses, Range{d.pauseBegan, now})
			d.pauseBegan = 0
		}
	}
}

func (d *decoder) assist(index uint32, ev *trace.Event, kind trace.EventKind, now clock.Time) {
	g := &d.goroutines[index]
	switch {
	case kind == trace.EventRangeBegin:
		g.assisting, g.assistBegan, g.assistStack = true, now, d.stack(ev.Stack())
		d.add(index, step{at: now, state: Assisting, stack: g.assistStack})
	case kind == trace.EventRangeActive && g.last >= 0:
		g.assisting, g.assistBegan = true, d.seg.start
		d.steps[g.last].state, d.steps[g.last].reason = Assisting, Unknown
	case g.assisting:
		g.assisting = false
		d.seg.assists = append(d.seg.assists, Range{g.assistBegan, now})
		d.add(index, step{at: now, state: Running})
	}
}

func (d *decoder) add(index uint32, s step) {
	g := &d.goroutines[index]
	if g.last >= 0 && s.state == Assisting && d.steps[g.last].state == Assisting {
		return
	}
	s.owner, g.last = index, len(d.steps)
	g.steps++
	d.steps = append(d.steps, s)
}

func (d *decoder) index(id trace.GoID) uint32 {
	index, ok := d.indexOf[id]
	if !ok {
		index = uint32(len(d.goroutines))
		d.indexOf[id] = index
		d.goroutines = append(d.goroutines, goroutine{id: uint64(id), last: -1})
	}
	return index
}

func (d *decoder) stack(raw trace.Stack) uint32 {
	if raw == trace.NoStack {
		return 0
	}
	index, ok := d.stackOf[raw]
	if !ok {
		if stack := d.names.name(raw); stack != nil {
			index = uint32(len(d.seg.stacks))
			d.seg.stacks, d.tips = append(d.seg.stacks, stack), append(d.tips, reasonAt(stack))
		}
		d.stackOf[raw] = index
	}
	return index
}

// finish arranges what was read for look-ups.
func (d *decoder) finish() *Segment {
	seg := d.seg
	seg.ids = make([]uint64, len(d.goroutines))
	for i, g := range d.goroutines {
		seg.ids[i] = g.id
	}
	slices.Sort(seg.ids)
	seg.first = make([]uint32, len(seg.ids)+1)
	place := make([]uint32, len(seg.ids))
	for i, id := range seg.ids {
		index := d.indexOf[trace.GoID(id)]
		place[index] = seg.first[i]
		seg.first[i+1] = seg.first[i] + d.goroutines[index].steps
	}
	seg.steps = make([]step, len(d.steps))
	for _, s := range d.steps {
		seg.steps[place[s.owner]] = s
		place[s.owner]++
	}

	slices.SortStableFunc(seg.births, func(a, b Birth) int { return cmp.Compare(a.Goroutine, b.Goroutine) })
	seg.byParent = make([]int32, len(seg.births))
	for i := range seg.byParent {
		seg.byParent[i] = int32(i)
	}
	slices.SortFunc(seg.byParent, func(a, b int32) int {
		return cmp.Or(cmp.Compare(seg.births[a].Parent, seg.births[b].Parent), cmp.Compare(seg.births[a].At, seg.births[b].At))
	})
	slices.SortStableFunc(seg.samples, func(a, b sample) int { return cmp.Compare(a.goroutine, b.goroutine) })

	seg.delayed = make([]clock.Time, len(seg.delays))
	for i, delay := range seg.delays {
		seg.delayed[i] = delay.at
	}
	slices.SortFunc(seg.delays, func(a, b delay) int { return cmp.Compare(b.length, a.length) })
	return seg
}
