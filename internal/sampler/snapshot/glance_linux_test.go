package snapshot

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
)

func needGlances(t testing.TB) *label.Marker {
	if runtime.GOARCH != "amd64" || !label.Fast() {
		t.Skip(CanGlance())
	}
	if err := CanGlance(); err != nil {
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

func TestGlanceGivesTheSnapshotsStack(t *testing.T) {
	m := needGlances(t)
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
		"inlined calls":           mu.Lock,
		"wrappers":                interface{ wait() }(&gate{done}).wait,
		"a system call":           func() { _, _ = syscall.Read(pipe[0], make([]byte, 1)) },
		"a stack that is cut":     func() { descend(150, func() { <-done }) },
		"a stack far past a walk": func() { descend(1000, func() { <-done }) },
	} {
		ref, token := launch(t, m, wait)
		var glanced, taken []uintptr
		for end := time.Now().Add(30 * time.Second); len(glanced) == 0 || !slices.Equal(glanced, taken); time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("%s: a glance has %x, and a snapshot %x", name, glanced, taken)
			}
			glanced, _ = new(Glancer).Glance(ref)
			_ = Take(m, func(g Goroutine) {
				if g.Token == token {
					taken = g.PCs
				}
			})
		}
	}
}

func TestGlanceGivesNoStackOfARunningOrEndedGoroutine(t *testing.T) {
	m := needGlances(t)
	var started, stop atomic.Bool
	ref, _ := launch(t, m, func() {
		time.Sleep(time.Millisecond) // a wait that must not linger
		for !stop.Load() {
			started.Store(true)
		}
	})
	for !started.Load() {
		runtime.Gosched()
	}
	var gl Glancer
	check := func() {
		for range 1000 {
			if pcs, _ := gl.Glance(ref); len(pcs) > 0 {
				t.Fatalf("got the stack %x", pcs)
			}
		}
	}
	check()
	stop.Store(true)
	for range 20 { // others take its descriptor
		park(t, 10, func() {})
		check()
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
func TestGlanceNeverMixesTwoStacks(t *testing.T) {
	m := needGlances(t)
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
	var gl Glancer
	for glances, seen := 0, 0; glances < 300_000 || seen == 0; glances++ {
		pcs, _ := gl.Glance(ref)
		var lefts, rights int
		for _, pc := range pcs {
			switch name := runtime.FuncForPC(pc - 1).Name(); {
			case strings.HasSuffix(name, ".left"):
				lefts++
			case strings.HasSuffix(name, ".right"):
				rights++
			}
		}
		if shape := [2]int{lefts, rights}; shape == [2]int{61, 0} || shape == [2]int{0, 21} {
			seen++
		} else if shape != [2]int{} {
			t.Fatalf("a stack has %d frames of one call and %d of the other", lefts, rights)
		}
		if glances%1000 == 0 {
			runtime.Gosched()
		}
	}
}

func BenchmarkGlance(b *testing.B) {
	done := make(chan struct{})
	defer close(done)
	ref, _ := launch(b, needGlances(b), func() { descend(10, func() { <-done }) })
	var gl Glancer
	for b.Loop() {
		gl.Glance(ref)
	}
}
