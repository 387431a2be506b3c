package snapshot

import (
	"fmt"
	"runtime/pprof"
	"sync"
	"testing"

	"github.com/tailprof/tailprof/internal/label"
)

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

func countByToken(t *testing.T, m *label.Marker) map[label.Token]int {
	counts := map[label.Token]int{}
	if err := Profile(m, func(g Goroutine) { counts[g.Token] += g.Count }); err != nil {
		t.Fatal(err)
	}
	return counts
}

func TestMarkersKeepTheirMarksApart(t *testing.T) {
	first, second := label.NewMarker(), label.NewMarker()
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

func BenchmarkProfile(b *testing.B) {
	for _, n := range []int{100, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			park(b, n, func() {})
			m := label.NewMarker()
			defer m.Release()
			for b.Loop() {
				_ = Profile(m, func(Goroutine) {})
			}
		})
	}
}
