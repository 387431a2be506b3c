package budget

import (
	"math"
	"runtime"
	"testing"
	"time"
)

func TestBucketRefillsAtItsRateBetweenItsBounds(t *testing.T) {
	b := New(0.001) // so slow that the test's own time does not count
	level := func(after time.Duration, want float64) {
		t.Helper()
		if b.at -= after; math.Abs(b.Level()-want) > 0.2 || math.Abs(b.Level()) > 1 {
			t.Errorf("the level is %.2f, want %.2f", b.Level(), want)
		}
	}
	level(time.Hour, 1)
	b.Spend(b.Capacity() / 2)
	level(0, 0.5)
	b.Spend(100 * b.Capacity())
	level(0, -1)
	level(Window*time.Second, 0)
	if b.Capacity() != 5*time.Millisecond || b.Spent() != 201*b.Capacity()/2 {
		t.Errorf("it holds %v, and %v was spent", b.Capacity(), b.Spent())
	}
}

func TestMeasureStopsSeesOnlyStops(t *testing.T) {
	if d := MeasureStops(runtime.Gosched); d != 0 {
		t.Errorf("%v with no stop", d)
	}
	if d := MeasureStops(func() { runtime.ReadMemStats(new(runtime.MemStats)) }); d <= 0 {
		t.Errorf("%v with one", d)
	}
}
