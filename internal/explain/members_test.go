package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

func TestChildWhoseStartWasMissedIsRecognised(t *testing.T) {
	// Goroutine 8 ends the handler's wait, and goes on running.
	woken := func(reason evidence.Reason, wait, function string) *trace {
		return newTrace().wait(handlerID, 0, second, reason, "shop.orders:1"+wait, 8, function+":2"+send).sleep(8, 0, second-us, function+":1")
	}
	joined := func() *trace { return woken(evidence.WaitGroup, inGroup, "shop.a") }
	sent := func() *trace { return woken(evidence.ChanReceive, inChan, "shop.a") }
	grandchild := func() *trace {
		return joined().exit(8, second+us).born(8, 5, 0).sleep(5, 0, ms, "shop.elder:1").exit(5, 2*ms)
	}
	late := func(tr *trace, seen ...evidence.Goroutine) *written {
		return tr.of(second).earlier(500, append([]evidence.Goroutine{blocked(receiving)}, seen...)...)
	}
	const end, yes, no = second + 10*us, "true", "false"
	a := napping("a")
	checkStories(t, func(rep *report.Report) string {
		return fmt.Sprint(slices.ContainsFunc(rep.Lanes, func(l report.Lane) bool { return l.ID == 8 }))
	}, map[string]storyCase{
		"it ends a WaitGroup and exits":     {late(joined().exit(8, end)), yes},
		"with the request's label":          {late(joined().exit(8, end).owned(8, ownID, "GET /orders")), yes},
		"with another's":                    {late(joined().exit(8, end).owned(8, "other", "GET /a")), no},
		"but no start can have been missed": {joined().exit(8, end).of(second), no},
		"it goes on":                        {late(joined()), no},
		"it waits again":                    {late(joined().sleep(8, second+us, end-us, "shop.a:3").exit(8, end)), no},
		"it only sends and exits":           {late(sent().exit(8, end)), no},
		"a stranger started it":             {late(grandchild()), no},

		"a sample has a child of its name":  {late(sent(), a), yes},
		"or of its parent's":                {late(grandchild(), napping("elder")), yes},
		"of another name":                   {late(sent(), napping("b")), no},
		"one that is no child":              {late(sent(), attached(a)), no},
		"samples have ids, and not its":     {late(sent(), a).knowing(99), no},
		"it only unlocked a mutex":          {late(woken(evidence.Mutex, inMutex, "shop.a"), a), no},
		"it is like the waiter":             {late(woken(evidence.ChanReceive, inChan, "shop.orders"), napping("orders")), no},
		"and the waiter was in a WaitGroup": {late(woken(evidence.WaitGroup, inGroup, "shop.orders"), napping("orders")), yes},

		"the last request's child, as old as a stranger that answers": {answered(9).born(8, handlerID, -100*us).born(9, 20, -200*us).sleep(8, 0, ms, "shop.a:1").of(second), no},
	})
}

func TestLentGoroutineCountsWhileItIsLent(t *testing.T) {
	worker := func() *written { return answered(0).sleep(8, 0, second, "shop.a:1").of(second) }
	checkStories(t, otherLanes, map[string]storyCase{
		"twice":            {worker().lent(8, 100, 200).lent(8, 400, 500), "8: a 200"},
		"overlapping":      {worker().lent(8, 100, 300).lent(8, 200, 400), "8: a 300"},
		"one in the other": {worker().lent(8, 100, 400).lent(8, 200, 300), "8: a 300"},
	})
}

func TestLaneIsNamedForTheFirstWholeStackInTheApplication(t *testing.T) {
	const wrapper, cut = "sync.(*WaitGroup).Go.func1", report.TruncatedFrame + " shop.deep:1"
	tr := answered(0).born(8, handlerID, 0).event(8, 0, evidence.Woken, "shop.orders.gowrap1:1")
	for i, stack := range []string{cut, wrapper, wrapper + " shop.a:1", wrapper + " shop.b:1"} {
		tr.sleep(8, time.Duration(2*i+1)*ms, time.Duration(2*i+2)*ms, stack)
	}
	checkStories(t, func(rep *report.Report) string { return rep.Lanes[1].Name }, map[string]storyCase{
		"traced":           {tr.of(second), "shop.a"},
		"sampled, and cut": {observe().then(1000, blocked(receiving), child(blocked(cut+asleep))), report.TruncatedFrame},
	})
}

func TestPastItsLimitsTheTraceGivesWayToSamples(t *testing.T) {
	crowd, busy := answered(0), answered(0).born(8, handlerID, 0)
	for id := range uint64(5000) {
		crowd.born(8+id, handlerID, 0).sleep(8+id, 0, second, "shop.traced:1")
	}
	for i := range time.Duration(30_001) {
		busy.sleep(8, 2*i*us, (2*i+1)*us, "shop.traced:1")
	}
	for name, tr := range map[string]*trace{"goroutines": crowd, "events": busy} {
		rep := build(t, &tr.of(second).sampled(0, 1000, blocked(receiving), napping("a")).recording)
		if got := otherLanes(rep); got != "0: a 1000" || len(rep.Notes) != 1 || !strings.Contains(rep.Notes[0], "too many goroutines or events") {
			t.Errorf("too many %s: %s, with the notes %q", name, got, rep.Notes)
		}
	}
}
