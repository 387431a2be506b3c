package budget

import (
	"testing"
	"time"
)

func TestMeterScalesTheStretchesThatItTimes(t *testing.T) {
	const stretches = 640_000
	var m Meter
	for range stretches {
		if start := m.Start(); start != 0 {
			m.Stop(start - time.Second)
		}
	}
	// A tenth is ten standard deviations.
	if want := stretches * longestStretch; (m.Total() - want).Abs() > want/10 {
		t.Errorf("got %v, want %v", m.Total(), want)
	}
}
