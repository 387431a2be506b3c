package explain_test

import (
	"testing"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestPhasesAreExactAndNest(t *testing.T) {
	w := observe().then(100, blocked("shop.home:1"+asleep))
	for _, p := range []report.Phase{{Name: "outer", Start: 10 * ms, End: 70 * ms}, {Name: "inner", Start: 20 * ms, End: 30 * ms}} {
		w.Phases = append(w.Phases, evidence.Phase{Phase: p, Goroutine: handlerID})
	}
	w.Phases = append(w.Phases, evidence.Phase{Phase: report.Phase{Name: "another's", End: 100 * ms}, Goroutine: 8})
	want := map[string]int64{"": 40e6, "outer": 50e6, "inner": 10e6}
	for _, s := range build(t, &w.recording).Profile(report.CriticalView).Samples {
		if s.Value != want[s.Phase] {
			t.Errorf("the phase %q has %d", s.Phase, s.Value)
		}
	}
}
