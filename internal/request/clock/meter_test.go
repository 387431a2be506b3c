package clock

import (
	"testing"
	"time"
)

func TestMeterScalesTheStretchesThatItTimes(t *testing.T) {
	const stretches = 640_000
	// Some clocks count in steps.
	for _, step := range []time.Duration{1, 64, 100, time.Microsecond} {
		var m Meter
		for i := range Time(stretches) {
			m.Since(-time.Second - i*step)
		}
		if want := stretches * longestStretch; (m.Total() - want).Abs() > want/10 {
			t.Errorf("in steps of %v: got %v, want %v", step, m.Total(), want)
		}
	}
}
