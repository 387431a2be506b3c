// Package calls is a request's bounded record of its calls.
//
// A call is open until it ends, and is then added to the row of its exact texts.
// Statements are scrubbed, and like rows summed, only when the log is read, which
// for a fast request is never.
package calls

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
)

// Caps on one log.
const (
	few          = 16      // rows, which need no index
	maxOpen      = 1024    // calls at once; further ones count, but take no time until they end
	maxRaw       = 512     // rows, past which a statement is scrubbed as it ends
	maxRawBytes  = 1 << 20 // of their texts, likewise
	maxRows      = 768
	spareRows    = 64 // for slow calls, and as many again for the sums of the rest
	slowCall     = 10 * time.Millisecond
	firstSpans   = 1024
	longestSpans = 128 // of the calls after those
)

// Cost is the time that the whole process has taken to record calls, holds and waits.
var Cost clock.Meter

// Log is one request's calls. Its methods are safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	dropped *atomic.Int64
	end     clock.Time // of the request; 0 while it runs
	*records
}

// records is reused from one request to the next, so that a fast one leaves little garbage.
type records struct {
	serial uint64

	open   []openCall // in order of their start
	traced int        // how many of them are OpenTelemetry spans

	rows     []row
	index    map[key]int // nil while rows are few
	rawBytes int

	spans    []span
	shortest time.Duration // of the spans past firstSpans, once they are full
}

var (
	noRecords    = new(records) // is never written to
	spareRecords = sync.Pool{New: func() any { return new(records) }}
)

type openCall struct {
	Spec
	serial    uint64
	start     clock.Time
	goroutine uint64

	traced   bool  // it is an OpenTelemetry span
	overlaps kinds // of the wrappers' calls around and inside that span
	stacks   bool  // see BeginStacked
	answered bool
}

// Init readies the log. dropped counts the calls that a cap costs their span or their row.
func (l *Log) Init(dropped *atomic.Int64) { l.dropped, l.records = dropped, noRecords }

// Call is a call that has begun. The zero value records nothing. Only the first
// of End and Discard counts, on any goroutine and on any copy.
type Call struct {
	log    *Log
	serial uint64
	extra  *extraCall // in place of serial, past maxOpen
}

// extraCall is an open call that only its caller keeps. It is counted already.
type extraCall struct {
	start clock.Time
	row   int
	over  bool
}

// Begin records the start of a call by the calling goroutine.
func (l *Log) Begin(spec Spec) Call {
	now := clock.Now()
	defer Cost.Since(now)
	return l.BeginAt(spec, now)
}

// BeginAt is Begin for a call that began earlier.
func (l *Log) BeginAt(spec Spec, start clock.Time) Call {
	return l.begin(&openCall{Spec: spec, start: start})
}

func (l *Log) begin(c *openCall) Call {
	c.bound()
	c.goroutine = label.GoroutineID()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end != 0 || (l.traced > 0 || c.traced || c.stacks) && !l.nest(c) {
		return Call{}
	}
	if l.records == noRecords {
		l.records = spareRecords.Get().(*records)
	}
	if len(l.open) == maxOpen {
		l.dropped.Add(1)
		if c.traced {
			return Call{}
		}
		i, _ := l.rowOf(c.Spec, 0)
		l.rows[i].count++
		return Call{log: l, extra: &extraCall{start: c.start, row: i}}
	}
	if c.traced {
		l.traced++
	}
	l.serial++
	c.serial = l.serial
	l.open = append(l.open, *c)
	return Call{log: l, serial: c.serial}
}

// Recording reports whether the call is on record.
func (c Call) Recording() bool { return c.log != nil }

// End records that the call is over. It keeps nothing of err but that there was one.
func (c Call) End(err error) { c.EndLinked(err, "") }

// EndLinked is End for a callee that said where its own profile of the call is.
// The link must come from package profilelink, which bounds and checks it.
func (c Call) EndLinked(err error, profile string) {
	if c.log == nil {
		return
	}
	l, now := c.log, clock.Now()
	defer Cost.Since(now)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.end != 0:
		// It stays as the request left it.
	case c.extra == nil:
		if i := l.find(c.serial); i >= 0 {
			l.add(&l.open[i], now, err != nil, profile)
			l.remove(i)
		}
	case !c.extra.over:
		c.extra.over = true
		l.rows[c.extra.row].addTime(now-c.extra.start, err != nil, profile)
	}
}

// Discard forgets a call that turned out not to be made.
func (c Call) Discard() {
	l := c.log
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.find(c.serial); i >= 0 {
		l.remove(i)
	} else if c.extra != nil && !c.extra.over && l.end == 0 {
		c.extra.over = true
		l.rows[c.extra.row].count--
	}
}

func (l *Log) find(serial uint64) int {
	for i := len(l.open) - 1; i >= 0 && l.open[i].serial >= serial; i-- {
		if l.open[i].serial == serial {
			return i
		}
	}
	return -1
}

func (l *Log) remove(i int) {
	if l.open[i].traced {
		l.traced--
	}
	if last := len(l.open) - 1; i == last {
		l.open[i].Spec, l.open = Spec{}, l.open[:i]
	} else {
		l.open = slices.Delete(l.open, i, i+1)
	}
}

// Close ends the log with its request. Calls that are open stay so.
func (l *Log) Close(end clock.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end == 0 {
		l.end = end
	}
}

// Forget lets go of a closed log's calls, but for the last that are open: they
// tell what a leaked connection was taken for.
func (l *Log) Forget() {
	const keepOpen, reuseSpans = 4, 128
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.records
	if old == noRecords || l.end == 0 {
		return
	}
	if l.records = noRecords; len(old.open) > 0 {
		l.records = &records{open: slices.Clone(old.open[max(0, len(old.open)-keepOpen):])}
		for i := range l.open {
			l.open[i].What = head(l.open[i].What, maxKept)
		}
	}
	if cap(old.open) <= few && cap(old.rows) <= 2*few && cap(old.spans) <= reuseSpans {
		clear(old.open)
		clear(old.rows)
		*old = records{open: old.open[:0], rows: old.rows[:0], spans: old.spans[:0]}
		spareRecords.Put(old)
	}
}
