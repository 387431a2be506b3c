package snapshot

import (
	"context"
	"iter"
	"maps"
	"path"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
)

func needReader(t testing.TB) *label.Marker {
	if runtime.GOARCH != "amd64" || !label.Fast() {
		t.Skip(CanRead())
	}
	if err := CanRead(); err != nil {
		t.Fatal(err)
	}
	m := label.NewMarker()
	t.Cleanup(m.Release)
	return m
}

// launch runs f on a marked goroutine.
func launch(t testing.TB, m *label.Marker, f func()) (label.Ref, label.Token) {
	mark, self := m.Mark(t.Context()), make(chan label.Ref, 1)
	go func() {
		mark.Apply(t.Context())
		self <- m.Self()
		f()
	}()
	return <-self, mark.Token()
}

//go:noinline
func descend(frames int, f func()) {
	if frames == 0 {
		f()
	} else {
		descend(frames-1, f)
	}
}

type gate struct{ open <-chan struct{} }

func (g gate) wait() { <-g.open }

func TestReaderGivesTheProfilesStack(t *testing.T) {
	m := needReader(t)
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(pipe[0])
	defer syscall.Close(pipe[1])
	var mu sync.Mutex
	mu.Lock()
	defer mu.Unlock()
	done := t.Context().Done()
	for name, wait := range map[string]func(){
		"inlined calls": mu.Lock,
		"wrappers":      interface{ wait() }(&gate{done}).wait,
		"a system call": func() { _, _ = syscall.Read(pipe[0], make([]byte, 1)) },
		"a coroutine": func() {
			next, _ := iter.Pull(func(func(int) bool) { pprof.SetGoroutineLabels(context.Background()); <-done })
			next()
		},
		"a stack that is cut":     func() { descend(150, func() { <-done }) },
		"a stack far past a walk": func() { descend(1000, func() { <-done }) },
	} {
		ref, token := launch(t, m, wait)
		var read, taken []uintptr
		for end := time.Now().Add(30 * time.Second); len(read) == 0 || !slices.Equal(read, taken); time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("%s: the reader has %x, and a profile %x", name, read, taken)
			}
			g, _ := new(Reader).Read(ref)
			read = g.PCs
			_ = Profile(m, func(g Goroutine) {
				if g.Token == token {
					taken = g.PCs
				}
			})
		}
	}
}

//go:noinline
func frameless(x uint64) uint64 {
	for range 100_000 {
		x = x*31 + 7
	}
	return x
}

//go:noinline
func work(stop *atomic.Bool) {
	for x := uint64(0); !stop.Load(); {
		x = frameless(x)
		descend(3, func() {})
	}
}

func TestRunningGoroutineIsReadAfterAStopAndAnEndedOneNever(t *testing.T) {
	m := needReader(t)
	var stop atomic.Bool
	began, ended := make(chan int), make(chan int)
	ref, _ := launch(t, m, func() {
		time.Sleep(time.Millisecond) // a wait that must not linger
		defer close(ended)
		close(began)
		work(&stop)
	})
	<-began
	var r Reader
	for seen := 0; seen < 20; runtime.Gosched() {
		StopTheWorld()
		g, result := r.Read(ref)
		names := ""
		for _, pc := range g.PCs {
			names += path.Ext(runtime.FuncForPC(pc - 1).Name())
		}
		if strings.Contains(names, ".frameless.work") && g.Runnable {
			seen++
		} else if result == Gone || strings.Contains(names, ".gopark") || strings.Contains(names, ".frameless") && g.Runnable {
			t.Fatalf("result %d, stack %s", result, names)
		}
	}
	stop.Store(true)
	<-ended
	for _, result := r.Read(ref); result != Gone; _, result = r.Read(ref) {
		runtime.Gosched()
	}
	for range 20 { // others take its descriptor
		park(t, 10, func() {})
		if g, result := r.Read(ref); result != Gone {
			t.Fatalf("got the stack %x", g.PCs)
		}
	}
}

func TestLabelledFindsEveryMarkedGoroutine(t *testing.T) {
	m := needReader(t)
	mark, want := m.Mark(t.Context()), map[uint64]bool{}
	var mu sync.Mutex
	park(t, 3000, func() {})
	park(t, 500, func() {
		mark.Apply(t.Context())
		mu.Lock()
		defer mu.Unlock()
		want[label.GoroutineID()] = true
	})
	got := map[uint64]bool{}
	Labelled(func(ref label.Ref, labels uintptr) {
		if m.TokenAt(labels) == mark.Token() {
			got[ref.ID] = true
		}
	})
	if !maps.Equal(got, want) {
		t.Errorf("found %d of %d", len(got), len(want))
	}
}

func BenchmarkLabelled(b *testing.B) {
	needReader(b)
	park(b, 10_000, func() {})
	for b.Loop() {
		Labelled(func(label.Ref, uintptr) {})
	}
}

//go:noinline
func left(depth int, wait func()) {
	var room [200]byte
	if depth == 0 {
		wait()
	} else {
		left(depth-1, wait)
	}
	runtime.KeepAlive(&room)
}

//go:noinline
func right(depth int, wait func()) {
	if depth == 0 {
		wait()
	} else {
		right(depth-1, wait)
	}
}

// The goroutine wakes, grows its stack and has it shrunk all the while.
func TestReaderNeverMixesTwoStacks(t *testing.T) {
	m := needReader(t)
	var stop atomic.Bool
	defer stop.Store(true)
	ball := make(chan struct{})
	go func() {
		for open := true; open; {
			_, open = <-ball
		}
	}()
	ref, _ := launch(t, m, func() {
		defer close(ball)
		for i := 0; !stop.Load(); i++ {
			left(60, func() { ball <- struct{}{} })
			right(20, func() { ball <- struct{}{} })
			if i%200 == 0 {
				runtime.GC()
			}
		}
	})
	var r Reader
	for reads, seen := 0, 0; reads < 300_000 || seen == 0; reads++ {
		g, _ := r.Read(ref)
		var lefts, rights int
		for _, pc := range g.PCs {
			switch name := runtime.FuncForPC(pc - 1).Name(); {
			case strings.HasSuffix(name, ".left"):
				lefts++
			case strings.HasSuffix(name, ".right"):
				rights++
			}
		}
		if shape := [2]int{lefts, rights}; shape == [2]int{61, 0} || shape == [2]int{0, 21} {
			seen++
		} else if lefts > 0 && rights > 0 || shape != [2]int{} && runtime.FuncForPC(g.PCs[0]).Name() == "runtime.gopark" {
			t.Fatalf("a stack has %d frames of one call and %d of the other", lefts, rights)
		}
		if reads%1000 == 0 {
			runtime.Gosched()
		}
	}
}

func BenchmarkRead(b *testing.B) {
	done := make(chan struct{})
	defer close(done)
	ref, _ := launch(b, needReader(b), func() { descend(10, func() { <-done }) })
	var r Reader
	for b.Loop() {
		r.Read(ref)
	}
}
