package locks

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"sync"
	"time"
)

// Each shape says at each pause what it holds.
var shapes = []func(*world){
	plain, deferred, deferredInClosure, deferredInLoop, deferredBeforeLock, deferredAfterOther, manyDefers,
	earlyReturn, unlockInOneBranch, lockInOneBranch, lockInLoop, releaseInLoop, bigSwitch, nested, handOverHand,
	globals, globalByMethod, reader, writer, upgrade, readTwice, tryLock, tryLockFails, tryReadAndWrite, spinOnTryLock,
	embedded, byPointer, pointerReplaced, arrayShard, sliceShard, hashedShard, twoAccounts, allShards, variableReassigned,
	helpers, deferredHelper, deepHelpers, helperReturnsObject, helperReturnsRelease, helperMayFail, helperIsBalanced,
	calleeReleases, calleeLetsGo, callback, methodValue, unlockedByGoroutine, unlockedByOnce, neverUnlocked, generic, rangeOverFunc,
	locker, readLocker, embeddedLocker, notALocker, once, recovered, libraryCalls, largeFrame,
	semaphoreChecked, semaphoreUnchecked, semaphoreTried, semaphoreRefused, semaphoreHelper,
	channelPlain, channelDeferred, channelSelect, channelSelectGivesUp, channelOrDefault, channelHelpers, channelReturnsRelease,
	channelTokens, channelQueue, channelRequeue, channelAndMutex,
}

func plain(w *world) {
	holding("")
	w.a.Lock()
	holding("a")
	w.a.Unlock()
	holding("")
}

func deferred(w *world) {
	w.a.Lock()
	defer w.a.Unlock()
	holding("a")
}

func deferredInClosure(w *world) {
	w.a.Lock()
	defer func() {
		holding("a|") // when the runtime runs the deferred calls, any of them may have run
		w.a.Unlock()
		holding("")
	}()
	holding("a")
}

func deferredInLoop(w *world) {
	defer holding("")
	w.a.Lock()
	for range w.count + 1 {
		defer w.a.Unlock()
		holding("a")
	}
}

func deferredBeforeLock(w *world) {
	func() {
		defer w.a.Unlock()
		holding("")
		w.a.Lock()
		holding("a")
	}()
	holding("")
}

func deferredAfterOther(w *world) {
	defer holding("")
	w.a.Lock()
	defer w.a.Unlock()
	defer holding("a|")
}

// More defers than the compiler open-codes.
func manyDefers(w *world) {
	defer holding("")
	defer w.bump()
	defer w.bump()
	defer w.bump()
	defer w.bump()
	defer w.bump()
	defer w.bump()
	defer w.bump()
	w.a.Lock()
	defer w.a.Unlock()
	holding("a")
}

func (w *world) bump() { w.count++ }

func earlyReturn(w *world) {
	w.a.Lock()
	if w.no {
		w.a.Unlock()
		return
	}
	holding("a")
	if w.yes {
		w.a.Unlock()
		holding("")
		return
	}
	w.a.Unlock()
}

func unlockInOneBranch(w *world) {
	w.a.Lock()
	if w.yes {
		w.a.Unlock()
	}
	holding("")
}

func lockInOneBranch(w *world) {
	w.b.Lock()
	if w.no {
		w.a.Lock()
	}
	holding("b")
	if w.no {
		w.a.Unlock()
	}
	holding("b")
	w.b.Unlock()
}

func lockInLoop(w *world) {
	for i := range w.count + 3 {
		holding("")
		w.a.Lock()
		if i == 1 {
			w.a.Unlock()
			continue
		}
		holding("a")
		w.a.Unlock()
	}
}

func releaseInLoop(w *world) {
	w.a.Lock()
	for w.count < 2 {
		holding("a")
		w.a.Unlock()
		holding("")
		w.count++
		w.a.Lock()
	}
	holding("a")
	w.a.Unlock()
}

func bigSwitch(w *world) {
	w.a.Lock()
	switch w.count + 3 {
	case 0:
		w.count = 5
	case 1:
		w.a.Unlock()
		return
	case 2:
		w.count = 9
	case 3:
		holding("a")
	case 4:
		w.count = 17
	case 5:
		w.count *= 3
	case 6:
		w.no = true
	case 7:
		w.yes = false
	case 8:
		panic("eight")
	}
	holding("a")
	w.a.Unlock()
}

func nested(w *world) {
	w.b.Lock()
	defer w.b.Unlock()
	w.lockA(func() { holding("b a") })
	holding("b")
}

//go:noinline
func (w *world) lockA(f func()) {
	w.a.Lock()
	defer w.a.Unlock()
	f()
}

func handOverHand(w *world) {
	w.a.Lock()
	w.b.Lock()
	holding("a b")
	w.a.Unlock()
	holding("b")
	w.b.Unlock()
}

func globals(*world) {
	global.Lock()
	defer global.Unlock()
	globalRW.RLock()
	holding("global r:globalRW")
	globalRW.RUnlock()
	holding("global")
}

func globalByMethod(*world) {
	ledger.audit()
	holding("")
}

//go:noinline
func (a *account) audit() {
	a.Lock()
	defer a.Unlock()
	holding("ledger")
}

func reader(w *world) {
	w.rw.RLock()
	defer w.rw.RUnlock()
	holding("r:rw")
}

func writer(w *world) {
	w.rw.Lock()
	holding("rw")
	w.rw.Unlock()
	holding("")
}

func upgrade(w *world) {
	w.rw.RLock()
	holding("r:rw")
	w.rw.RUnlock()
	w.rw.Lock()
	defer w.rw.Unlock()
	holding("rw")
}

func readTwice(w *world) {
	w.rw.RLock()
	w.rw.RLock()
	holding("r:rw r:rw")
	w.rw.RUnlock()
	holding("r:rw")
	w.rw.RUnlock()
}

func tryLock(w *world) {
	if !w.a.TryLock() {
		return
	}
	defer w.a.Unlock()
	holding("a")
}

func tryLockFails(w *world) {
	elsewhere(w.a.Lock)
	if w.a.TryLock() {
		w.a.Unlock()
		return
	}
	holding("")
}

// elsewhere runs f on another goroutine.
//
//go:noinline
func elsewhere(f func()) {
	done := make(chan struct{})
	go func() { defer close(done); f() }()
	<-done
}

func tryReadAndWrite(w *world) {
	if w.rw.TryRLock() {
		holding("r:rw")
		w.rw.RUnlock()
	}
	if ok := w.rw.TryLock(); ok {
		holding("rw")
		w.rw.Unlock()
	}
}

func spinOnTryLock(w *world) {
	for !w.a.TryLock() {
		time.Sleep(time.Millisecond)
	}
	holding("a")
	w.a.Unlock()
}

func embedded(w *world) {
	ann := w.accounts["ann"]
	ann.Lock()
	holding("ann")
	ann.Unlock()
}

func byPointer(w *world) {
	w.pointer.Lock()
	holding("pointer")
	w.pointer.Unlock()
}

func pointerReplaced(w *world) {
	old := w.pointer
	w.pointer = &w.b
	mine := w.pointer
	mine.Lock()
	w.bump()
	elsewhere(func() { w.pointer = old; old.Lock() })
	other := w.pointer
	holding("b")
	mine.Unlock()
	other.TryLock()
}

func arrayShard(w *world) {
	i := w.count + 2
	w.array[i].mu.Lock()
	holding("array2")
	w.array[i].mu.Unlock()
}

func sliceShard(w *world) {
	for i := w.count + 1; i < len(w.slice); i += 2 {
		w.slice[i].mu.Lock()
		holding(fmt.Sprint("slice", i))
		w.slice[i].mu.Unlock()
	}
	holding("")
}

func hashedShard(w *world) {
	h := fnv.New32a()
	h.Write([]byte("b"))
	s := &w.slice[h.Sum32()%uint32(len(w.slice))]
	s.mu.Lock()
	defer s.mu.Unlock()
	holding("slice1")
}

func twoAccounts(w *world) {
	transfer(w.accounts["ann"], w.accounts["bob"], "ann bob")
	transfer(w.accounts["bob"], w.accounts["ann"], "bob ann")
}

//go:noinline
func transfer(from, to *account, want string) {
	from.Lock()
	defer from.Unlock()
	to.Lock()
	defer to.Unlock()
	holding(want)
	from.balance, to.balance = from.balance-1, to.balance+1
}

func allShards(w *world) {
	for i := range w.slice {
		w.slice[i].mu.Lock()
	}
	for i := range w.slice {
		w.slice[i].mu.Unlock()
	}
	elsewhere(w.slice[3].mu.Lock)
	holding("")
}

func variableReassigned(w *world) {
	ann := w.accounts["ann"]
	elsewhere(ann.Lock)
	chosen := ann
	w.choose(&chosen)
	chosen.Lock()
	holding("bob")
	chosen.Unlock()
	ann.balance++
}

//go:noinline
func (w *world) choose(a **account) { *a = w.accounts["bob"] }

//go:noinline
func (w *world) lock() { w.a.Lock() }

//go:noinline
func (w *world) unlock() { w.a.Unlock() }

func helpers(w *world) {
	w.lock()
	holding("a")
	w.unlock()
	elsewhere(w.lock)
	holding("")
}

func deferredHelper(w *world) {
	w.lock()
	defer w.unlock()
	holding("a")
}

//go:noinline
func (w *world) begin() { w.lock(); w.count++ }

//go:noinline
func (w *world) commit() { defer w.unlock(); w.count++ }

func deepHelpers(w *world) {
	w.begin()
	holding("a")
	w.commit()
	elsewhere(w.lock)
	holding("")
}

//go:noinline
func (w *world) open(name string) *account {
	a := w.accounts[name]
	a.Lock()
	return a
}

func helperReturnsObject(w *world) {
	bob := w.open("bob")
	defer bob.Unlock()
	holding("bob")
}

//go:noinline
func (w *world) guard() func() {
	w.a.Lock()
	return w.a.Unlock
}

func helperReturnsRelease(w *world) {
	release := w.guard()
	holding("a")
	release()
	elsewhere(w.b.Lock)
	holding("")
	defer w.guard()()
	holding("a")
}

var errClosed = errors.New("closed")

//go:noinline
func (w *world) enter() error {
	w.a.Lock()
	if w.no {
		w.a.Unlock()
		return errClosed
	}
	return nil
}

func helperMayFail(w *world) {
	if err := w.enter(); err != nil {
		return
	}
	holding("a")
	w.no = true
	w.a.Unlock()
	if err := w.enter(); err != nil {
		elsewhere(w.lock)
		holding("")
		return
	}
	w.a.Unlock()
}

//go:noinline
func (w *world) balanced() int {
	w.a.Lock()
	if w.no {
		defer w.bump()
	}
	defer w.a.Unlock()
	if w.yes {
		return 1
	}
	return 2
}

func helperIsBalanced(w *world) {
	w.b.Lock()
	w.balanced()
	elsewhere(w.lock)
	holding("b")
	w.b.Unlock()
}

//go:noinline
func (w *world) finish() {
	holding("b a")
	w.a.Unlock()
	elsewhere(w.lock)
	holding("b")
}

func calleeReleases(w *world) {
	w.b.Lock()
	defer w.b.Unlock()
	w.a.Lock()
	w.finish()
	holding("b")
}

//go:noinline
func (w *world) letGo() {
	w.a.Unlock()
	elsewhere(w.lock)
	holding("")
	elsewhere(w.unlock)
	w.a.Lock()
	holding("a")
}

func calleeLetsGo(w *world) {
	w.a.Lock()
	w.letGo()
	holding("a")
	w.a.Unlock()
}

//go:noinline
func with(mu *sync.Mutex, f func()) {
	mu.Lock()
	f()
	mu.Unlock()
}

func callback(w *world) {
	with(&w.b, func() { with(w.pointer, func() { holding("b pointer") }) })
}

func methodValue(w *world) {
	unlock := w.a.Unlock
	w.a.Lock()
	holding("a")
	unlock()
	elsewhere(w.lock)
	holding("")
}

func unlockedByGoroutine(w *world) {
	w.a.Lock()
	go func() {
		<-w.never
		w.a.Unlock()
	}()
	holding("")
	close(w.never)
}

func unlockedByOnce(w *world) {
	w.a.Lock()
	w.once.Do(w.a.Unlock)
	elsewhere(w.lock)
	holding("")
}

func neverUnlocked(w *world) {
	w.leak()
	w.bump()
}

//go:noinline
func (w *world) leak() {
	w.a.Lock()
	holding("a")
}

type box[T any] struct {
	value T
	mu    *sync.RWMutex
}

//go:noinline
func (b *box[T]) get() T {
	b.mu.RLock()
	defer b.mu.RUnlock()
	holding("r:rw")
	return b.value
}

func generic(w *world) {
	(&box[string]{mu: &w.rw}).get()
	holding("")
}

//go:noinline
func (w *world) all(yield func(int) bool) {
	w.rw.RLock()
	defer w.rw.RUnlock()
	for i := 0; i < 2 && yield(i); i++ {
		w.count++
	}
}

func rangeOverFunc(w *world) {
	for range w.all {
		holding("r:rw")
	}
	holding("")
}

//go:noinline
func withLocker(l sync.Locker, want string) {
	l.Lock()
	defer l.Unlock()
	holding(want)
}

func locker(w *world) {
	withLocker(w.locker, "b")
	w.cond.L.Lock()
	holding("a")
	w.cond.L.Unlock()
	elsewhere(w.lock)
	holding("")
}

func readLocker(w *world) { withLocker(w.rw.RLocker(), "r:rw") }

func embeddedLocker(w *world) { withLocker(w.accounts["bob"], "bob") }

type door struct{ state int32 }

func (d *door) Lock()   { d.state = 1 }
func (d *door) Unlock() { d.state = 0 }

func notALocker(*world) { withLocker(new(door), "") }

func once(w *world) {
	w.once.Do(func() { holding("once") })
	holding("")
}

func recovered(w *world) {
	defer func() {
		_ = recover()
		elsewhere(w.lock)
		holding("")
	}()
	w.a.Lock()
	defer w.a.Unlock()
	panic("on purpose")
}

func libraryCalls(w *world) {
	w.a.Lock()
	defer w.a.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	var m sync.Map
	m.Store(fmt.Sprint(ctx), time.Now())
	w.accounts[fmt.Sprint(w.count)] = &account{}
	holding("a")
}

//go:noinline
func (w *world) spread(a [12]int) (b [12]int) { return a }

func largeFrame(w *world) {
	var table [300]*account
	table[w.count] = w.accounts["ann"]
	ann := table[w.count*2]
	ann.Lock()
	w.count = w.spread([12]int{1, 2, w.count})[1]
	holding("ann")
	ann.Unlock()
}

func semaphoreChecked(w *world) {
	if err := w.sem.Acquire(context.Background(), 1); err != nil {
		return
	}
	defer w.sem.Release(1)
	holding("sem")
}

func semaphoreUnchecked(w *world) {
	_ = w.sem.Acquire(context.Background(), 1)
	holding("sem")
	w.sem.Release(1)
	elsewhere(func() { w.sem.TryAcquire(1) })
	holding("")
}

func semaphoreTried(w *world) {
	if w.sem.TryAcquire(1) {
		defer w.sem.Release(1)
		holding("sem")
	}
}

func semaphoreRefused(w *world) {
	elsewhere(func() { w.sem.TryAcquire(1) })
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if w.sem.Acquire(ctx, 1) != nil {
		holding("")
		return
	}
	w.sem.Release(1)
}

//go:noinline
func (w *world) admit(ctx context.Context) (release func(), _ error) {
	if err := w.sem.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("admitting: %w", err)
	}
	return func() { w.sem.Release(1) }, nil
}

func semaphoreHelper(w *world) {
	release, err := w.admit(context.Background())
	if err != nil {
		return
	}
	defer release()
	holding("sem")
}

func channelPlain(w *world) {
	w.slots <- struct{}{}
	holding("slots")
	<-w.slots
	holding("")
}

func channelDeferred(w *world) {
	w.slots <- struct{}{}
	defer func() {
		<-w.slots
		holding("")
	}()
	holding("slots")
}

func channelSelect(w *world) {
	select {
	case <-w.never:
		return
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-time.After(time.Hour):
		return
	}
	holding("slots")
}

func channelSelectGivesUp(w *world) {
	elsewhere(func() { w.slots <- struct{}{}; close(w.never) })
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-w.never:
		holding("")
	}
	holding("")
}

func channelOrDefault(w *world) {
	select {
	case w.slots <- struct{}{}:
	default:
		return
	}
	holding("slots")
	<-w.slots
}

type limiter chan struct{}

//go:noinline
func (l limiter) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

//go:noinline
func (l limiter) release() { <-l }

func channelHelpers(w *world) {
	if limiter(w.slots).acquire(context.Background()) != nil {
		return
	}
	defer limiter(w.slots).release()
	holding("slots")
}

//go:noinline
func (w *world) takeSlot() func() {
	w.slots <- struct{}{}
	return func() { <-w.slots }
}

func channelReturnsRelease(w *world) {
	defer w.takeSlot()()
	holding("slots")
}

func channelTokens(w *world) {
	token := <-w.tokens
	defer func() { w.tokens <- token }()
	holding("tokens")
}

func channelQueue(w *world) {
	w.slots <- struct{}{}
	<-w.tokens
	holding("")
}

func channelRequeue(w *world) {
	for w.count < 2 {
		job := <-w.tokens
		holding("")
		if w.count++; w.yes {
			w.tokens <- job
		}
	}
}

func channelAndMutex(w *world) {
	w.slots <- struct{}{}
	defer func() { <-w.slots }()
	w.lockA(func() { holding("slots a") })
}
