package request

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

func sampleAt(at, reach time.Duration, goroutines ...evidence.Goroutine) Sample {
	return Sample{At: at, Sample: evidence.Sample{Range: evidence.Range{From: at - reach, To: at + reach}, Goroutines: goroutines}}
}

func openBag() *Bag { return &Bag{during: evidence.Range{To: clock.Never}} }

func TestSampleStandsForTheNearestTimeWithinItsReach(t *testing.T) {
	b := openBag()
	for _, s := range [][2]time.Duration{{150, 1}, {170, 2}, {180, 2}, {600, 2}} {
		b.Add(sampleAt(s[0], 100, evidence.Goroutine{Count: int(s[1])}), 100)
	}
	b.close(650)
	b.Add(sampleAt(660, 100), 100)
	var got []evidence.Range
	for _, s := range b.samples {
		got = append(got, s.Range)
	}
	if want := []evidence.Range{{From: 50, To: 160}, {From: 160, To: 280}, {From: 500, To: 700}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestThinningKeepsOrderAndTotal(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole, thinned := openBag(), openBag()
		var at time.Duration
		for range 500 {
			at += time.Duration(1 + random.IntN(300))
			s := sampleAt(at, time.Duration(50+random.IntN(100)), make([]evidence.Goroutine, random.IntN(4))...)
			whole.Add(s, 1<<30)
			thinned.Add(s, 30)
		}
		total := func(b *Bag) (sum time.Duration) {
			var end time.Duration
			for _, s := range b.samples {
				if s.From < end || s.To < s.From {
					t.Fatalf("seed %d: a sample from %d to %d follows %d", seed, s.From, s.To, end)
				}
				sum, end = sum+s.Duration(), s.To
			}
			return sum
		}
		if total(whole) != total(thinned) || thinned.size > 30 {
			t.Fatalf("seed %d: %d became %d, in %d", seed, total(whole), total(thinned), thinned.size)
		}
	}
}
