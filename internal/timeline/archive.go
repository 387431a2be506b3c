package timeline

import (
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/budget"
	"github.com/tailprof/tailprof/internal/clock"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/timeline/generation"
	"github.com/tailprof/tailprof/internal/timeline/history"
)

const (
	// How long a generation is kept after its last use, for reports in the queue.
	keepFor = 8 * time.Second
	// Decoding stops when the bucket is this far in debt.
	deepestDebt = -1.0

	lostToMemory = "its memory cap was reached"
	lostToBudget = "decoding it would have overspent the CPU budget"
)

// archive keeps generations, and decodes each when a request first needs it.
type archive struct {
	limit   int64
	budget  *budget.Bucket
	figures *figures
	stacks  history.Stacks

	decoding sync.Mutex // one at a time, which bounds the decoder's own memory
	tidiedAt clock.Time // only the controller uses it

	mu        sync.Mutex
	entries   []*entry // oldest first
	bytes     int64
	evictedTo clock.Time // the end of the last generation that the limit took
}

// entry is one generation. The archive's lock guards it.
type entry struct {
	history.Range
	follows bool // no time is missing between it and the entry before
	usedAt  clock.Time
	size    int64

	// One of these is set.
	raw     *generation.Raw
	segment *history.Segment
	lost    string // why
}

func (a *archive) size() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.bytes + int64(len(a.entries))*128 + a.stacks.Size()
}

func (a *archive) add(raw *generation.Raw, during history.Range, follows bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n := len(a.entries); n > 0 {
		last := a.entries[n-1]
		if during.From = max(during.From, last.From); follows || last.To > during.From {
			last.To = during.From
		}
	}
	e := &entry{Range: during, follows: follows, usedAt: clock.Now(), raw: raw}
	a.entries = append(a.entries, e)
	if raw.Kept() {
		a.resize(e, raw.Size)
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
	e.raw, e.segment, e.size, e.lost = nil, nil, 0, why
}

// tidy drops what is old and of no use to a request that began at earliest. It
// returns the start of what is left, if anything is.
func (a *archive) tidy(earliest clock.Time) (oldest clock.Time, kept bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := clock.Now()
	a.tidiedAt = now
	for _, e := range a.needed(history.Range{From: earliest, To: clock.Never}) {
		e.usedAt = now
	}
	stale := 0
	for ; stale < len(a.entries) && now-a.entries[stale].usedAt > keepFor; stale++ {
		e := a.entries[stale]
		a.bytes -= e.size
		e.raw, e.segment, e.size = nil, nil, 0
	}
	if a.entries = slices.Delete(a.entries, 0, stale); len(a.entries) == 0 {
		a.entries = nil
		a.stacks.Reset()
		return now, false
	}
	return a.entries[0].From, true
}

// needed returns the entries that overlap r, and the one before them: it has the
// stacks of the waits in progress.
func (a *archive) needed(r history.Range) []*entry {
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
	return a.entries[from:to]
}

// load returns what is known of r, and why some of it was lost, if so.
func (a *archive) load(r history.Range) (stretches []*history.Stretch, lost string) {
	a.mu.Lock()
	entries := slices.Clone(a.needed(r))
	a.mu.Unlock()
	// Newest first, since the limit takes the oldest.
	for _, e := range slices.Backward(entries) {
		a.decode(e)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.evictedTo > r.From {
		lost = lostToMemory
	}
	var run []*history.Segment
	for i, e := range entries {
		e.usedAt = clock.Now()
		if e.segment == nil {
			if e.To > r.From && e.raw != nil {
				lost = lostToBudget
			} else if e.To > r.From && e.lost != "" {
				lost = e.lost
			}
			continue
		}
		run = append(run, e.segment)
		if i+1 == len(entries) || !entries[i+1].follows || entries[i+1].segment == nil {
			if s := history.Join(run, e.To); s.Intersect(r).Duration() > 0 {
				stretches = append(stretches, s)
			}
			run = nil
		}
	}
	return stretches, lost
}

func (a *archive) undecoded(e *entry) *generation.Raw {
	a.mu.Lock()
	defer a.mu.Unlock()
	return e.raw
}

func (a *archive) decode(e *entry) {
	if a.undecoded(e) == nil {
		return
	}
	a.decoding.Lock()
	defer a.decoding.Unlock()
	raw := a.undecoded(e)
	if raw == nil || a.budget.Level()-float64(time.Duration(raw.Size)*decodeByteCost)/float64(a.budget.Capacity()) < deepestDebt {
		return
	}
	var segment *history.Segment
	err := safe.Call(func() (err error) {
		segment, err = history.Decode(raw, e.From, &a.stacks)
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
		e.raw, e.segment = nil, segment
		a.resize(e, segment.Size())
	}
}
