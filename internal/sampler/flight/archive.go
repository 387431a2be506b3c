package flight

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/sampler/flight/generation"
	"github.com/tailprof/tailprof/internal/stack"
)

const (
	// How long a generation is kept after its last use, for reports in the queue.
	keepFor = 8 * time.Second
	// Decoding stops when the bucket is this far in debt.
	deepestDebt = -1
	// Idle goroutines are decoded in one generation of so many, and taken to stay
	// so until they do something.
	wholeEvery    = 8
	maxStackBytes = 2 << 20

	lostToMemory = "its memory cap was reached"
	lostToBudget = "decoding it would have overspent the CPU budget"
)

// archive keeps generations, and decodes each when a request first needs it.
type archive struct {
	limit   int64
	budget  *budget.Bucket
	figures *figures

	decoding   sync.Mutex  // one at a time, which bounds the decoder's own memory
	stacks     stack.Table // under decoding
	stackBytes atomic.Int64

	mu        sync.Mutex
	entries   []*entry // oldest first
	bytes     int64
	evictedTo clock.Time // the end of the last generation that the limit took
}

// entry is one generation. The archive's lock guards it.
type entry struct {
	evidence.Range
	follows bool // no time is missing between it and the entry before
	usedAt  clock.Time
	size    int64
	owners  []evidence.Owner
	// leansOn is the number of entries before it without which it lacks
	// the idle goroutines.
	leansOn int

	// One of these is set.
	raw     *generation.Raw
	decoded *evidence.Generation
	lost    string // why
}

func (a *archive) size() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.bytes + int64(len(a.entries))*128 + a.stackBytes.Load()
}

func (a *archive) add(raw *generation.Raw, during evidence.Range, follows bool, owners []evidence.Owner) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n := len(a.entries); n > 0 {
		last := a.entries[n-1]
		if during.From = max(during.From, last.From); follows || last.To > during.From {
			last.To = during.From
		}
	}
	e := &entry{Range: during, follows: follows, usedAt: clock.Now(), raw: raw, owners: owners}
	a.entries = append(a.entries, e)
	if raw.Kept() {
		a.resize(e, raw.Size+bytesIn(owners))
	} else {
		a.lose(e, lostToMemory)
	}
}

// resize sets the size of e, and evicts the oldest entries until all fit.
func (a *archive) resize(e *entry, size int64) {
	a.bytes += size - e.size
	e.size = size
	for a.bytes > a.limit {
		oldest := a.entries[0]
		a.entries[0] = nil
		a.entries, a.evictedTo = a.entries[1:], oldest.To
		a.lose(oldest, lostToMemory)
	}
}

func (a *archive) lose(e *entry, why string) {
	if e.lost == "" {
		a.figures.droppedGenerations.Add(1)
	}
	a.bytes -= e.size
	e.raw, e.decoded, e.owners, e.size, e.lost = nil, nil, nil, 0, why
}

// tidy drops what is old and of no use to a request that began at earliest.
func (a *archive) tidy(earliest clock.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := clock.Now()
	for _, e := range a.needed(evidence.Range{From: earliest, To: clock.Never}) {
		e.usedAt = now
	}
	stale := slices.IndexFunc(a.entries, func(e *entry) bool { return now-e.usedAt <= keepFor })
	if stale < 0 {
		stale = len(a.entries)
	} else {
		stale = max(0, stale-a.entries[stale].leansOn)
	}
	for _, e := range a.entries[:stale] {
		a.bytes -= e.size
		e.raw, e.decoded, e.size = nil, nil, 0
	}
	if a.entries = slices.Delete(a.entries, 0, stale); len(a.entries) == 0 {
		if a.entries = nil; a.decoding.TryLock() {
			a.stacks = stack.Table{}
			a.stackBytes.Store(0)
			a.decoding.Unlock()
		}
	}
}

// needed returns the entries that overlap r, and those before them that have the
// stacks of the waits in progress.
func (a *archive) needed(r evidence.Range) []*entry {
	from := slices.IndexFunc(a.entries, func(e *entry) bool { return e.To > r.From })
	if from < 0 || a.entries[from].From >= r.To {
		return nil
	}
	to := from
	for to < len(a.entries) && a.entries[to].From < r.To {
		to++
	}
	if from > 0 && a.entries[from].follows {
		from--
	}
	return a.entries[max(0, from-a.entries[from].leansOn):to]
}

// load returns what is known of r, and why some of it was lost, if so.
func (a *archive) load(r evidence.Range) (recordings []evidence.Recording, lost string) {
	a.mu.Lock()
	entries := slices.Clone(a.needed(r))
	a.mu.Unlock()
	var previous *entry
	for _, e := range entries {
		a.decode(e, previous)
		previous = e
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.evictedTo > r.From {
		lost = lostToMemory
	}
	var run []*evidence.Generation
	for i, e := range entries {
		e.usedAt = clock.Now()
		if e.decoded == nil {
			if e.To > r.From && e.raw != nil {
				lost = lostToBudget
			} else if e.To > r.From && e.lost != "" {
				lost = e.lost
			}
			continue
		}
		run = append(run, e.decoded)
		if i+1 == len(entries) || !entries[i+1].follows || entries[i+1].decoded == nil {
			if rec := (evidence.Recording{Range: evidence.Range{From: run[0].Start, To: e.To}, Generations: run}); rec.Intersect(r).Duration() > 0 {
				recordings = append(recordings, rec)
			}
			run = nil
		}
	}
	return recordings, lost
}

// plan returns what is left to decode of e, and how many entries it can lean on.
func (a *archive) plan(e, previous *entry) (raw *generation.Raw, leansOn int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e.follows && previous != nil && previous.decoded != nil {
		leansOn = (previous.leansOn + 1) % wholeEvery
	}
	return e.raw, leansOn
}

func (a *archive) decode(e, previous *entry) {
	if raw, _ := a.plan(e, previous); raw == nil {
		return
	}
	a.decoding.Lock()
	defer a.decoding.Unlock()
	raw, leansOn := a.plan(e, previous)
	if raw == nil {
		return
	}
	size := raw.Size
	if leansOn > 0 {
		size -= raw.Idle
	}
	if a.budget.Level()-float64(time.Duration(size)*decodeByteCost)/float64(a.budget.Capacity()) < deepestDebt {
		return
	}
	if a.stacks.Size() > maxStackBytes {
		a.stacks = stack.Table{}
	}
	defer func() { a.stackBytes.Store(a.stacks.Size()) }()
	var decoded *evidence.Generation
	err := safe.Call(func() (err error) {
		decoded, err = decode(raw, e.From, leansOn == 0, &a.stacks)
		return err
	})

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case e.raw == nil: // evicted meanwhile
	case err != nil:
		a.figures.faults.Add(1)
		a.lose(e, "the trace could not be decoded ("+err.Error()+")")
	default:
		a.figures.decoded.Add(1)
		e.raw, e.decoded, e.leansOn, decoded.Owners = nil, decoded, leansOn, e.owners
		a.resize(e, sizeOf(decoded)+bytesIn(e.owners))
	}
}
