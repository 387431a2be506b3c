package census

import (
	"runtime/debug"
	"slices"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/code/locks"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
)

// hold is one goroutine's claim on a lock.
type hold struct {
	evidence.Lock
	at      uintptr // the return address of the call that took it; 0 for a pool
	queued  bool    // see evidence.Occupant
	watcher bool    // it stands for the goroutine that started it
}

var lockKinds = map[locks.Kind]evidence.LockKind{locks.Mutex: evidence.MutexLock, locks.Semaphore: evidence.SemaphoreLock, locks.Channel: evidence.ChannelLock}

func lockOf(l locks.Lock) (lock evidence.Lock) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	lock = evidence.Lock{Kind: lockKinds[l.Kind], Addr: uint64(l.Addr), Key: l.Key, Read: l.Read}
	if l.Kind == locks.Channel && l.Addr != 0 {
		lock.Units = int(label.Peek[uintptr](l.Addr + word)) // its capacity
	}
	return lock
}

func (t *Taker) framesOf(g *snapshot.Goroutine) []locks.Frame {
	if g.Frames != nil {
		return g.Frames
	}
	t.frames = locks.AppendFrames(t.frames[:0], g.PCs)
	return t.frames
}

// Awaited returns the lock that a blocked goroutine waits for, or a zero one.
func (t *Taker) Awaited(g *snapshot.Goroutine) evidence.Lock {
	frames := t.framesOf(g)
	// Without a limit, a wait for an HTTP connection is one for its dial.
	if pool, use := t.poolOf(frames); use == waits && (pool.Kind != evidence.HTTPPool || pool.Addr == 0 || pool.Units > 0) {
		return pool
	}
	if l, ok := locks.Awaited(frames); ok {
		t.watch(l)
		return lockOf(l)
	}
	return evidence.Lock{}
}

// held returns what a goroutine holds, and whether that is all.
func (t *Taker) held(g *snapshot.Goroutine) (all []hold, complete bool) {
	frames := t.framesOf(g)
	found, complete := t.heldLocks(frames)
	for _, l := range found {
		all = append(all, hold{Lock: lockOf(l), at: l.At})
	}
	if t.watched != nil && slices.ContainsFunc(frames[:min(len(frames), 5)], func(f locks.Frame) bool { return t.codeAt(f.PC).writer }) {
		if l, ok := locks.Awaited(frames); ok && l.BlocksOthers {
			all = append(all, hold{Lock: lockOf(l), at: l.At, queued: true})
		}
	}
	// A watcher is woken when its transaction or rows are over.
	if pool, use := t.poolOf(frames); pool.Kind != 0 && use != waits && (use != watches || !g.Runnable) {
		all = append(all, hold{Lock: pool, watcher: use == watches})
	}
	return all, complete
}

// fits reports whether a hold may be of the wanted lock, and whether it surely is.
func (h *hold) fits(wanted evidence.Lock) (fits, sure bool) {
	switch {
	case h.Kind != wanted.Kind:
		return false, false
	case h.Addr != 0 && wanted.Addr != 0:
		same := h.Addr == wanted.Addr && (h.Kind != evidence.HTTPPool || h.Key == wanted.Key)
		return same, same
	}
	return h.at == 0 || h.Key != "" && h.Key == wanted.Key, false
}
