package request

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTickStandsForTheNearestTimeWithinItsReach(t *testing.T) {
	var b bag
	for i, at := range []time.Duration{150, 170, 600} {
		b.add(Tick{At: at, Reach: 100, Sights: []Sight{{Count: i}}}, 0)
	}
	for i, want := range [][2]time.Duration{{50, 160}, {160, 270}, {500, 700}} {
		if got := b.runs[i]; got.From != want[0] || got.To != want[1] {
			t.Errorf("run %d is %d to %d, want %d", i, got.From, got.To, want)
		}
	}
}

func TestThinningKeepsOrderAndTotal(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var whole, thinned bag
		var at time.Duration
		for range 500 {
			at += time.Duration(1 + random.IntN(300))
			tick := Tick{At: at, Reach: time.Duration(50 + random.IntN(100)), Sights: make([]Sight, random.IntN(4))}
			whole.add(tick, 0)
			for thinned.add(tick, 0); thinned.size > 30; {
				thinned.thin()
			}
		}
		total := func(b bag) (sum time.Duration) {
			var end time.Duration
			for _, run := range b.runs {
				if run.From < end || run.To < run.From {
					t.Fatalf("seed %d: a run from %d to %d follows %d", seed, run.From, run.To, end)
				}
				sum, end = sum+run.To-run.From, run.To
			}
			return sum
		}
		if total(whole) != total(thinned) {
			t.Fatalf("seed %d: %d became %d", seed, total(whole), total(thinned))
		}
	}
}
