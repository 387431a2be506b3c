package explain_test

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
)

const (
	lock, unlock = "shop.orders:1" + inMutex, " sync.(*Mutex).Unlock"
	second       = time.Second
)

// behind has the handler wait for a mutex for a second, until waker unlocks it.
func behind(waker uint64, wake string) *trace {
	return newTrace().wait(handlerID, 0, second, evidence.Mutex, lock, waker, wake+unlock)
}

func TestCulpritByTrace(t *testing.T) {
	owned := func(tr *trace) *trace {
		tr.Owners = []evidence.Owner{{Goroutine: 9, Range: between(-100, 2000), ID: "id9", Name: "GET /export"}}
		return tr
	}
	worker := func() *trace {
		return newTrace().wait(handlerID, 0, second, evidence.ChanReceive, "shop.orders:1 runtime.chanrecv1", 9, "shop.worker:6 runtime.chansend1").sleep(9, 0, second-us, "shop.worker:5")
	}
	checkBlame(t, map[string]blameCase{
		"a request": {owned(behind(9, "shop.export:3").sleep(9, 0, second-us, "shop.export:2")).of(second),
			"GET /export in export", "held by GET /export id9 in export, which is sleeping at :2"},
		"not one who passed it on": {behind(8, "shop.orders:3").wait(8, 0, second-10*us, evidence.Mutex, lock, 9, "shop.job:3"+unlock).sleep(9, 0, second-20*us, "shop.job:2").of(second),
			"job", "held by goroutine 9 in job, which is sleeping at :2"},
		"not one who came by after other work": {behind(8, "shop.serve:1 shop.orders:3").sleep(8, 0, second-10*us, "shop.serve:1 shop.other:2").of(second), "", ""},
		"behind a newcomer that never queued": {
			behind(8, "shop.serve:1 shop.orders:3").sleep(8, 0, second-10*us, "shop.serve:1 shop.other:2").
				wait(6, 0, second-20*us, evidence.Mutex, lock, 9, "shop.job:3"+unlock).sleep(9, 0, second-30*us, "shop.job:2").of(second),
			"job", "held by goroutine 9 in job, which is sleeping at :2"},
		"a worker may be doing the request's job": {worker().of(second), "", "held up by goroutine 9 in worker, which is sleeping at :5"},
		"unless it is another request":            {owned(worker()).of(second), "GET /export in worker", "held by GET /export id9 in worker, which is sleeping at :5"},
	})
}
