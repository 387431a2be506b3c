package snapshot

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"unsafe"
)

func TestFastPathIsUsedWhereLinked(t *testing.T) {
	if Fast() != (errNotLinked == nil) {
		t.Fatal(Path())
	}
	if G() != 0 && idOffset() == 0 {
		t.Error("the goroutine id's offset was not found")
	}
	if got, want := GoroutineID(), printedID(); got != want || got == 0 {
		t.Errorf("goroutine id %d, want %d", got, want)
	}
}

func park(t testing.TB, n int, prepare func()) {
	var ready, gone sync.WaitGroup
	release := make(chan struct{})
	ready.Add(n)
	for range n {
		gone.Go(func() {
			prepare()
			ready.Done()
			<-release
		})
	}
	ready.Wait()
	t.Cleanup(func() { close(release); gone.Wait() })
}

func countByToken(t *testing.T, m *Marker) map[Token]int {
	counts := map[Token]int{}
	if err := m.Take(func(g Goroutine) { counts[g.Token] += g.Count }); err != nil {
		t.Fatal(err)
	}
	return counts
}

func TestZeroMarkerTakesTheSamePath(t *testing.T) {
	park(t, 1, func() { pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), pprof.Labels("a", "b"))) })
	pointers := false
	if err := new(Marker).Take(func(g Goroutine) { pointers = pointers || g.Labels != 0 }); err != nil || pointers != Fast() {
		t.Errorf("label pointers: %v, on %s; %v", pointers, Path(), err)
	}
}

func TestMarkersKeepTheirMarksApart(t *testing.T) {
	first, second := NewMarker(), NewMarker()
	defer first.Release()
	defer second.Release()
	a, b := first.Mark(t.Context()), first.Mark(t.Context())
	inner := second.Mark(&a)
	park(t, 2, func() { a.Apply(t.Context()) })
	park(t, 3, func() { pprof.SetGoroutineLabels(pprof.WithLabels(&b, pprof.Labels(`a", "tailprof":"1`, "x"))) })
	park(t, 5, func() { inner.Apply(t.Context()) })

	if got := countByToken(t, first); got[a.Token()] != 7 || got[b.Token()] != 3 {
		t.Errorf("first marker saw %v", got)
	}
	if got := countByToken(t, second); got[inner.Token()] != 5 || len(got) != 2 {
		t.Errorf("second marker saw %v", got)
	}
}

func TestForeignLabelPointersAreSurvived(t *testing.T) {
	if !Fast() {
		t.Skip("only the fast path reads label pointers itself")
	}
	m := NewMarker()
	defer m.Release()
	random := rand.New(rand.NewPCG(1, 2))
	text := []byte("not a label at all, but readable memory of some length...........")
	var marks []*Mark
	for range 300 {
		foreign := &[4]uintptr{uintptr(random.Uint64()) >> random.IntN(64), uintptr(random.IntN(3)), 4}
		if random.IntN(3) == 0 {
			foreign[0] = uintptr(unsafe.Pointer(&text[0]))
		}
		park(t, 1, func() {
			setLabels(unsafe.Pointer(foreign))
			mark := m.Mark(context.Background())
			marks = append(marks, &mark)
			mark.Apply(context.Background()).Restore()
			if getLabels() != unsafe.Pointer(foreign) {
				t.Error("the foreign pointer was not put back")
			}
		})
	}
	runtime.GC()
	if got := countByToken(t, m); len(got) != 1 || got[0] < 300 {
		t.Errorf("foreign pointers read as marks: %v", got)
	}
	runtime.KeepAlive(marks)
}

func FuzzParseProfile(f *testing.F) {
	f.Add("goroutine profile: total 3\n2 @ 0x1 0x2\n# labels: {\"a\":\"b\", \"tailprof\":\"1f\"}\n#\t0x1\tf+0x1\tf.go:1\n\n1 @ 0x3\n")
	f.Fuzz(func(t *testing.T, text string) {
		parseProfile([]byte(text), "tailprof", func(g Goroutine) {
			if g.Count <= 0 || len(g.PCs) == 0 {
				t.Errorf("empty record %+v", g)
			}
		})
	})
}

func BenchmarkTake(b *testing.B) {
	for _, n := range []int{100, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			park(b, n, func() {})
			m := NewMarker()
			defer m.Release()
			for b.Loop() {
				_ = m.Take(func(Goroutine) {})
			}
		})
	}
}
