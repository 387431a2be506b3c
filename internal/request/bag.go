package request

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
	"unique"
	"unsafe"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/report"
)

// PCs is an unnamed Go stack. Equal stacks share their memory and are equal under ==.
type PCs struct{ bytes unique.Handle[string] }

const pcSize = int(unsafe.Sizeof(uintptr(0)))

// MakePCs interns program counters, of which there is at least one.
func MakePCs(pcs []uintptr) PCs {
	return PCs{unique.Make(unsafe.String((*byte)(unsafe.Pointer(&pcs[0])), len(pcs)*pcSize))}
}

// Slice returns the program counters, innermost first.
func (p PCs) Slice() []uintptr {
	if p == (PCs{}) {
		return nil
	}
	bytes := p.bytes.Value()
	pcs := make([]uintptr, len(bytes)/pcSize)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&pcs[0])), len(bytes)), bytes)
	return pcs
}

// Sight is alike goroutines, or a thread, at one tick.
type Sight struct {
	PCs    PCs // zero for a thread, and for a glance at a running handler
	Native nativehook.Sample
	Thread nativehook.Thread
	Role   report.Role
	Phase  string
	Count  int
	Glance bool // it says nothing of the request's other goroutines
}

// Tick is all that one snapshot saw of a request.
type Tick struct {
	At    clock.Time
	Reach time.Duration // how far to each side it may stand for
	// Sights has the handler first, if it was seen, and the same order each time.
	Sights []Sight
	Left   int // goroutines past the cap
}

// Run is a stretch of time, and the sights that stand for it.
type Run struct {
	From, To clock.Time
	Sights   []Sight
}

// bag is a request's ticks. Each stands for the time that is nearer to it than
// to any other, out to its reach.
type bag struct {
	runs    []Run
	last    clock.Time // the newest tick, which the last run holds
	size    int        // of all runs, in sights
	ticks   int
	left    int
	thinned bool
}

// AddTick records a tick, and keeps the bag within room sights.
func (r *Request) AddTick(t Tick, room int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ranAt(t.At) {
		return
	}
	d := r.more()
	r.fill(&d.bag, t, room)
	if d.glanced != nil {
		r.fill(d.glanced, t, room)
	}
}

// AddGlance records the handler's stack alone, or with zero pcs that it was running.
func (r *Request) AddGlance(at clock.Time, reach time.Duration, pcs PCs, room int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ranAt(at) {
		return
	}
	d := r.more()
	if d.glanced == nil {
		d.glanced = new(d.bag)
		d.glanced.runs = slices.Clone(d.bag.runs)
	}
	r.fill(d.glanced, Tick{At: at, Reach: reach, Sights: []Sight{{PCs: pcs, Role: report.Handler, Count: 1, Glance: true}}}, room)
}

// ranAt lets a request that has just ended gain from a tick taken while it ran.
func (r *Request) ranAt(t clock.Time) bool { return t >= r.start && (!r.ended.Load() || t <= r.end) }

func (r *Request) fill(b *bag, t Tick, room int) {
	b.add(t, r.start)
	for b.size > room && len(b.runs) > 2 {
		b.thin()
		r.registry.thinned.Add(1)
	}
}

func (b *bag) add(t Tick, start clock.Time) {
	b.ticks++
	b.left = max(b.left, t.Left)
	from, to := max(start, t.At-t.Reach), t.At+t.Reach
	previous := b.last
	b.last = t.At
	if n := len(b.runs); n > 0 {
		last := &b.runs[n-1]
		// Halfway, unless only one of the two ticks reaches that far.
		border := min(max(previous+(t.At-previous)/2, from), last.To)
		last.To, from = border, max(from, border)
		if last.To == from && slices.Equal(last.Sights, t.Sights) {
			last.To = to
			return
		}
	}
	b.runs = append(b.runs, Run{from, to, t.Sights})
	b.size += 1 + len(t.Sights)
}

// until returns a copy of the runs, cut off at end.
func (b *bag) until(end clock.Time) (runs []Run) {
	for _, run := range b.runs {
		if run.To = min(run.To, end); run.From < run.To {
			runs = append(runs, run)
		}
	}
	return runs
}

// thin joins the shorter half of the pairs of neighbouring runs. One of a pair
// gets the time of both, by a draw weighted with their lengths, so that every
// stack keeps its expected total. The last run, which may still grow, is spared.
func (b *bag) thin() {
	length := func(r Run) time.Duration { return r.To - r.From }
	pairs := make([]int, 0, len(b.runs)/2)
	for i := 0; i+2 < len(b.runs); i += 2 {
		pairs = append(pairs, i)
	}
	slices.SortFunc(pairs, func(i, j int) int {
		return cmp.Compare(length(b.runs[i])+length(b.runs[i+1]), length(b.runs[j])+length(b.runs[j+1]))
	})
	for _, i := range pairs[:(len(pairs)+1)/2] {
		first, second := &b.runs[i], &b.runs[i+1]
		both := length(*first) + length(*second)
		if rand.N(both+1) > length(*first) {
			first.Sights, second.Sights = second.Sights, first.Sights
		}
		first.To = first.From + both
		b.size -= 1 + len(second.Sights)
		second.From = clock.Never
	}
	b.runs = slices.DeleteFunc(b.runs, func(r Run) bool { return r.From == clock.Never })
	b.thinned = true
}
