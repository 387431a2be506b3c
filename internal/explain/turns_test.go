package explain_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
)

// inLine has the handler wait, from 0, behind goroutines 9, 10 and so on, which hold from
// each of these times to the next. Each has a function of its own, unless they are alike.
func inLine(reason evidence.Reason, wait string, alike bool, times ...time.Duration) *written {
	tr, last, wake := newTrace(), uint64(0), ""
	for i, end := range times[1:] {
		id, function := uint64(9+i), fmt.Sprint("shop.job", i)
		if alike {
			function = "shop.job"
		}
		if i > 0 {
			tr.wait(id, 0, times[i], reason, function+":1"+wait, last, wake)
		}
		tr.sleep(id, times[i]+1, end-1, function+":2")
		last, wake = id, function+":3"+unlock
	}
	end := times[len(times)-1]
	return tr.wait(handlerID, 0, end, reason, "shop.orders:1"+wait, last, wake).of(end)
}

func TestTracedHolderMustStandOut(t *testing.T) {
	mutex := func(times ...time.Duration) *written { return inLine(evidence.Mutex, inMutex, false, times...) }
	const first = "held by goroutine 9 in job0, which is sleeping at :2"
	checkBlame(t, map[string]blameCase{
		"alone on a trail with gaps":      {mutex(700*ms, second), "job0", first},
		"but for too little of it":        {mutex(800*ms, second), "", ""},
		"far above the next":              {mutex(500*ms, 900*ms, second), "job0", first},
		"not far enough":                  {mutex(400*ms, 800*ms, second), "", "the requests take turns, each mostly sleeping at :2 (job0)"},
		"turns, but the trace began late": {mutex(400*ms, 800*ms, second).earlier(1000, blocked(lock)), "", ""},
		"brief turns do not count":        {inLine(evidence.Mutex, inMutex, true, 0, 400*us, 800*us, 1200*us, 1600*us, 2*ms), "", ""},
		"workers take no turns":           {inLine(evidence.ChanReceive, inChan, false, 200*ms, 600*ms, second), "", ""},
		"an HTTP connection is held":      {inLine(evidence.Select, " net/http.(*Transport).getConn", false, 0, second), "job0", first},
	})
}

func TestWhoATracedHolderIs(t *testing.T) {
	job := func() *trace { return behind(9, "shop.job:3").sleep(9, 0, second-us, "shop.job:2") }
	doing := func(state evidence.State, stack string) *written {
		return behind(9, "shop.job:3").event(9, 0, state, stack).of(second)
	}
	often := newTrace().sleep(9, 0, second, "shop.job:2")
	for i := range time.Duration(10) {
		often.wait(handlerID, i*400*us, i*400*us+399*us, evidence.Mutex, lock, 9, "shop.job:3"+unlock)
	}
	const sleeping = " goroutine 9 in job, which is sleeping at :2"
	checkBlame(t, map[string]blameCase{
		"the request's own child is no culprit": {job().born(9, handlerID, 0).owned(9, ownID, "GET /orders").of(second), "", "held up by" + sleeping},
		"one that was lent before it began is":  {job().of(second).lent(9, -200, -100), "job", "held by" + sleeping},
		"one that is no longer lent serves it":  {answered(9).sleep(9, 0, second-us, "shop.last:1").of(second).earlier(100).lent(9, -100, 0), "", "held up by goroutine 9 in last, which is sleeping at :1"},
		"one that held through brief waits":     {often.of(4 * ms), "job", "held by" + sleeping},
		"in a system call":                      {doing(evidence.Syscall, "shop.job:2"+inSync), "job", "held by goroutine 9 in job, which is syncing a file at :2"},
		"outside the application":               {doing(evidence.Preempted, "runtime.memmove"), "job", "held by goroutine 9 in job, which is waiting for a CPU"},
	})
}
