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

func TestEmptyPhaseLeavesTheLabelsOfSamples(t *testing.T) {
	g := running("shop.home:1")
	g.Phase = "render"
	w := observe().then(100, g)
	w.Phases = []evidence.Phase{{Phase: report.Phase{Name: "empty", Start: ms, End: ms}, Goroutine: handlerID}}
	if got := build(t, &w.recording).Critical; len(got) != 1 || got[0].Phase != "render" {
		t.Errorf("%+v", got)
	}
}

func TestHandlersLaneHasAnIDOnlyFromATrace(t *testing.T) {
	if traced, sampled := build(t, &answered(0).of(second).recording), build(t, &afterSleeps(1000).recording); traced.Lanes[0].ID != handlerID || sampled.Lanes[0].ID != 0 {
		t.Errorf("got %d and %d", traced.Lanes[0].ID, sampled.Lanes[0].ID)
	}
}

func TestEachGoroutineIsInOneLane(t *testing.T) {
	h, a, b := blocked(receiving), napping("a"), napping("b")
	two, elsewhere := a, child(blocked("shop.a:2"+asleep))
	two.Count = 2
	known := func() *written {
		return answered(0).sleep(8, 0, second, "shop.a:1").exit(8, second).of(second).knowing(8)
	}
	inTwo := func(o *evidence.Observation) {
		both := append(o.Trace.Recordings, o.Trace.Recordings[0])
		both[0].To, both[1].From, o.Trace.Recordings = start+500*ms, start+500*ms, both
	}
	childless := func() *written { return answered(0).of(second) }
	checkStories(t, otherLanes, map[string]storyCase{
		"one that is older than the recording": {known().earlier(500, h, a), "8: a 1500"},
		"which of two is unknown":              {known().earlier(500, h, two), "0: a 1000; 8: a 1000"},
		"also at two lines":                    {known().earlier(500, h, a, elsewhere), "0: a 500; 0: a 500; 8: a 1000"},
		"one in another role":                  {known().earlier(500, h, attached(a)), "0: a 500; 8: a 1000"},
		"one in recordings that touch":         {known().with(inTwo).sampled(0, 1000, h, b), "8: a 1000"},
		"one after the recording":              {known().then(501, h, a), "8: a 1000; 0: a 500"},

		"an older one with no id": {childless().earlier(500, h).sampled(0, 1000, h, a), "0: a 1000"},
		"those only become fewer": {childless().earlier(500, h).sampled(0, 500, h, a).sampled(500, 1000, h, two), "0: a 1000"},
		"until traced ones take their place": {answered(0).born(8, handlerID, 400*ms).sleep(8, 400*ms, second, "shop.a:1").exit(8, second).of(second).
			earlier(500, h).sampled(0, 1000, h, a), "8: a 1000"},
		"there are none if ids are known": {known().earlier(500, h).sampled(0, 1000, h, b), "8: a 1000"},
		"or if nothing is older":          {childless().sampled(0, 1000, h, a), ""},
		"and one that is lent has its id": {childless().earlier(500, h).sampled(0, 1000, h, attached(a)), ""},

		"one that was gone for a while":      {observe().then(100, h, a).then(100, h).then(100, h, a), "0: a 200"},
		"threads of one name, with no stack": {observe().then(100, h, thread(1, running(""))).then(200, h, thread(2, running(""))), "1: [thread pool] 100; 2: [thread pool] 200"},
	})
}
