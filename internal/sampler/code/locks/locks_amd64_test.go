package locks

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/sampler/code"
)

var long = flag.Bool("long", false, "also run the tests in other build modes")

func TestHeld(t *testing.T) {
	for _, shape := range shapes {
		t.Run(nameOf(shape), func(t *testing.T) {
			w := newWorld()
			g, done := start(t, func() { shape(w) })
			for pause := 1; ; pause++ {
				select {
				case want := <-claims:
					held, awaited, waits := ask(t, g, "parkUntilChecked")
					if inlinesAcquire(shape) {
						want = ""
					}
					if got := w.describe(held...); !slices.Contains(strings.Split(want, "|"), got) {
						t.Errorf("pause %d: holds %q, want %q", pause, got, want)
					}
					if waits {
						t.Errorf("pause %d: waits for %+v", pause, awaited)
					}
					resume <- struct{}{}
				case <-done:
					return
				}
			}
		})
	}
}

// inlinesAcquire reports whether PGO has hidden the taking of a semaphore in shape.
func inlinesAcquire(shape func(*world)) bool {
	f, _ := code.FuncAt(entryOf(shape))
	for pc := f.Entry; pc < f.End; pc++ {
		if names := code.NamesAt(pc); slices.Contains(names, weighted+"Acquire") || slices.Contains(names, weighted+"TryAcquire") {
			return true
		}
	}
	return false
}

func TestAwaited(t *testing.T) {
	lockA := func(w *world) func() { w.a.Lock(); return w.a.Unlock }
	readRW := func(w *world) func() { w.rw.RLock(); return w.rw.RUnlock }
	writeRW := func(w *world) func() { w.rw.Lock(); return w.rw.Unlock }
	fillSlots := func(w *world) func() { w.slots <- struct{}{}; return func() { <-w.slots } }
	for _, c := range []struct {
		name          string
		block         func(*world) (unblock func())
		wait          func(*world)
		awaits, holds string
	}{
		{"mutex", lockA, func(w *world) { w.a.Lock(); w.count++; w.a.Unlock() }, "a", ""},
		{"never unlocked", lockA, func(w *world) { w.a.Lock() }, "a", ""},
		{"helper", lockA, func(w *world) { w.begin(); w.commit() }, "a", ""},
		{"second lock", lockA, func(w *world) { w.b.Lock(); defer w.b.Unlock(); w.a.Lock(); defer w.a.Unlock() }, "a", "b"},
		{"itself", func(w *world) func() { return w.a.Unlock }, func(w *world) { w.a.Lock(); w.a.Lock(); w.count++; w.a.Unlock() }, "a", "a"},
		{"locker", lockA, func(w *world) { w.cond.L.Lock(); w.count++; w.cond.L.Unlock() }, "a", ""},
		{"reader", writeRW, func(w *world) { w.rw.RLock(); defer w.rw.RUnlock() }, "r:rw", ""},
		{"writer behind a writer", writeRW, func(w *world) { w.rw.Lock(); defer w.rw.Unlock() }, "rw", ""},
		{"writer behind a reader", readRW, func(w *world) { w.rw.Lock(); defer w.rw.Unlock() }, "next:rw", ""},
		{"upgrade", func(w *world) func() { return w.rw.RUnlock }, func(w *world) { w.rw.RLock(); w.rw.Lock(); w.count++; w.rw.Unlock() }, "next:rw", "r:rw"},
		{"once", func(w *world) func() {
			started := make(chan struct{})
			go w.once.Do(func() { close(started); <-w.never })
			<-started
			return func() { close(w.never) }
		}, func(w *world) { w.once.Do(w.bump) }, "once", ""},
		{"cond", func(w *world) func() { return func() { w.a.Unlock(); w.cond.Signal() } }, func(w *world) {
			w.b.Lock()
			w.a.Lock()
			w.cond.Wait()
			w.a.Unlock()
			w.b.Unlock()
		}, "", "b"},
		{"semaphore", func(w *world) func() { w.sem.TryAcquire(1); return func() { w.sem.Release(1) } }, func(w *world) {
			if w.sem.Acquire(context.Background(), 1) == nil {
				w.sem.Release(1)
			}
		}, "sem", ""},
		{"send", fillSlots, func(w *world) { w.slots <- struct{}{}; <-w.slots }, "slots", ""},
		{"select", fillSlots, func(w *world) {
			select {
			case <-time.After(time.Hour):
			case w.slots <- struct{}{}:
				<-w.slots
			case <-w.never:
			}
		}, "slots", ""},
		{"select in a helper", fillSlots, func(w *world) { _ = limiter(w.slots).acquire(context.Background()) }, "slots", ""},
		{"token", func(w *world) func() { <-w.tokens; return func() { w.tokens <- 1 } }, func(w *world) { w.tokens <- <-w.tokens }, "tokens", ""},
		{"unbuffered", func(w *world) func() { return func() { close(w.never) } }, func(w *world) { <-w.never }, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			unblock := c.block(w)
			g, done := start(t, func() { c.wait(w) })
			parked(t, g, "TestAwaited")
			if c.name == "cond" {
				w.a.Lock() // so that only the code can tell that it let go
			}
			held, l, waits := ask(t, g, "TestAwaited")
			if got := w.describe(held...); got != c.holds {
				t.Errorf("holds %q, want %q", got, c.holds)
			}
			got := ""
			if waits {
				got = w.describe(l)
				if asker := code.NamesAt(l.At - 1); c.name != "once" && !strings.Contains(strings.Join(asker, " "), "/locks.") {
					t.Errorf("asked for in %v", asker)
				}
			}
			if got != c.awaits {
				t.Errorf("waits for %q, want %q", got, c.awaits)
			}
			unblock()
			<-done
		})
	}
}

// Without frame pointers, globals keep their address, and other locks have a key
// that the holder and the waiter share.
func TestCallers(t *testing.T) {
	w := newWorld()
	var held []Lock
	ledger.locked(func() {
		w.lockA(func() {
			pcs := make([]uintptr, 32)
			held = settled(AppendFrames(nil, pcs[:runtime.Callers(1, pcs)]))
		})
	})
	if got := w.describe(held...); got != "ledger ?" {
		t.Fatalf("holds %q", got)
	}
	if names := code.NamesAt(held[1].At - 1); !strings.HasSuffix(names[len(names)-1], ".lockA") {
		t.Errorf("taken in %v", names)
	}

	w.a.Lock()
	g, done := start(t, w.begin)
	frames := parked(t, g, "begin")
	for i := range frames {
		frames[i].FP = 0
	}
	settled(frames)
	if l, ok := Awaited(frames); !ok || l.Key == "" || l.Key != held[1].Key || l.Key == held[0].Key {
		t.Errorf("waits for %+v, %v; the holder has %+v", l, ok, held)
	}
	w.a.Unlock()
	<-done
}

//go:noinline
func (a *account) locked(f func()) {
	a.Lock()
	defer a.Unlock()
	f()
}

// A goroutine can stand anywhere, and its frames can be gone by the time that they are read.
func TestAnyAddress(t *testing.T) {
	w := newWorld()
	first, _ := code.FuncAt(entryOf(plain))
	last, _ := code.FuncAt(entryOf(channelAndMutex))
	for pc := first.Entry; pc < last.End; pc += 3 {
		frames := []Frame{{pc, 8}, {pc + 40, 1 << 46}, {0, 0}}
		for _, l := range Held(frames) {
			if name := w.describe(l); l.Addr != 0 {
				t.Fatalf("%s at %v, though nothing is locked", name, code.NamesAt(pc))
			}
		}
		Awaited(frames)
	}
}

func TestOtherBuilds(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
	for _, mode := range []string{"-ldflags=-s -w", "-trimpath", "-buildmode=pie", "-race", "-gcflags=-N -l", "-gcflags=all=-N -l", "-pgo=" + profileOfLocking(t)} {
		t.Run(mode, func(t *testing.T) {
			if out, err := exec.Command("go", "test", mode, "-vet=off", "-count=1", "-timeout=3m", ".").CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

// profileOfLocking writes a CPU profile that has the compiler inline what it otherwise calls.
func profileOfLocking(t *testing.T) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "cpu.pprof"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		t.Fatal(err)
	}
	defer pprof.StopCPUProfile()
	skipPauses = true
	defer func() { skipPauses = false }()
	for w, end := newWorld(), time.Now().Add(3*time.Second); time.Now().Before(end); {
		for range 1000 {
			writer(w)
			upgrade(w)
			tryReadAndWrite(w)
			semaphoreChecked(w)
			semaphoreTried(w)
			channelDeferred(w)
		}
	}
	return file.Name()
}

func BenchmarkHeld(b *testing.B) {
	for _, shape := range []func(*world){notALocker, channelQueue, deferred} {
		b.Run(nameOf(shape), func(b *testing.B) {
			g, done := start(b, func() { shape(newWorld()) })
			<-claims
			frames := parked(b, g, "parkUntilChecked")
			for settled(frames); b.Loop(); {
				Held(frames)
			}
			b.ReportMetric(float64(len(frames)), "frames")
			resume <- struct{}{}
			<-done
		})
	}
}
