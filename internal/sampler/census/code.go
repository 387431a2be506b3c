package census

import (
	"reflect"
	"runtime"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/code/locks"
	"github.com/tailprof/tailprof/internal/stack"
)

// Reading a function's machine code for its locks takes about a millisecond, once,
// and the stacks of a service pass through hundreds. So only those are read that
// can well hold a lock which somebody has waited for: the waiter's own package,
// and once that has failed to show a holder, the application.

const (
	// A call that took this long and found nothing may have put some of its reading off.
	slowAnswer = 5 * time.Millisecond
	// After so many censuses in a row with no holder of some mutex, the search is widened for good.
	maxMisses = 2
	// After so much reading, the rest is left for the next census.
	maxLearning = 25 * time.Millisecond
)

// code is what is known of the function at a return address.
type code struct {
	pkg    string
	own    bool // the application's
	writer bool // RWMutex.Lock
	pool   poolRole
}

func (t *Taker) codeAt(pc uintptr) code {
	c, ok := t.code[pc]
	if ok {
		return c
	}
	if f := runtime.FuncForPC(pc - 1); f != nil {
		whole := stack.Frame(f.Entry() + 1) // and not one that was inlined in it
		c = code{own: !t.App.IsLibrary(whole), writer: whole.Func == "sync.(*RWMutex).Lock", pool: poolFuncs[whole.Func]}
		c.pkg, _ = stack.Split(whole.Func)
	}
	if t.code == nil {
		t.code = map[uintptr]code{} // the program's size bounds it
	}
	t.code[pc], t.learned = c, true
	return c
}

// Learned reports whether new code was met since the last call, so that the time
// taken says nothing of the next time.
func (t *Taker) Learned() bool {
	learned := t.learned
	t.learned = false
	return learned
}

// watch makes the package that asked for a lock one whose code is read.
func (t *Taker) watch(l locks.Lock) {
	pkg := t.codeAt(l.At).pkg
	// Go's own packages wait on many channels, and use none as a semaphore that a request would wait for.
	if t.watched[pkg] || l.Kind == locks.Channel && stack.IsStandard(pkg) {
		return
	}
	if t.watched == nil {
		t.watched = map[string]bool{}
	}
	t.watched[pkg], t.stale = true, true
}

// widen counts a census that has missed a holder.
func (t *Taker) widen(wanted Wanted, c *evidence.Census) {
	if t.misses >= maxMisses || t.learning > 0 {
		return
	}
	for lock := range wanted {
		if lock.Kind < evidence.ChannelLock && c.Queue(lock) == nil {
			t.misses++
			t.stale = t.stale || t.misses == maxMisses
			return
		}
	}
	t.misses = 0
}

// blank stands in for a frame whose code is not to be read.
var blank = locks.Frame{PC: reflect.ValueOf(runtime.Gosched).Pointer() + 1}

// heldLocks returns the locks that watched code holds, and whether that is all.
func (t *Taker) heldLocks(frames []locks.Frame) (held []locks.Lock, complete bool) {
	if t.watched == nil {
		return nil, true
	}
	t.chosen = t.chosen[:0]
	wasWatched, anyWatched := false, false
	for _, f := range frames {
		c := t.codeAt(f.PC)
		watched := t.watched[c.pkg] || c.own && t.misses >= maxMisses
		// A caller may have the arguments. The runtime and sync show panics and waits that let go.
		if !watched && !wasWatched && c.pkg != "runtime" && c.pkg != "sync" {
			f = blank
		}
		t.chosen, wasWatched, anyWatched = append(t.chosen, f), watched, anyWatched || watched
	}
	if !anyWatched {
		return nil, true
	}
	if t.learning > maxLearning {
		return nil, false
	}
	began := clock.Now()
	held = locks.Held(t.chosen)
	if took := clock.Now() - began; took > slowAnswer {
		t.learning, t.learned = t.learning+took, true
		return held, held != nil
	}
	return held, true
}
