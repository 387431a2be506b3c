package explain_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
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
	owned := func(tr *trace) *trace { return tr.owned(9, "id9", "GET /export") }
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

// heldLongest tells whom a report blames, and for how many milliseconds.
func heldLongest(rep *report.Report) string {
	if len(rep.Blames) == 0 {
		return "nobody"
	}
	return fmt.Sprint(rep.Blames[0].Goroutine, " for ", rep.Blames[0].Held.Round(ms).Milliseconds())
}

func TestWhenAHoldersTurnBegan(t *testing.T) {
	const commit, cut = "shop.job:9 shop.commit:3", report.TruncatedFrame + " shop.deep:3"
	// Goroutine 9 does something for 200 ms, and then sleeps where it lets go.
	after := func(first *trace, reason evidence.Reason, release string) *written {
		return first.wait(handlerID, 0, second, reason, lock, 9, release+unlock).sleep(9, 200*ms+us, second-us, release).of(second)
	}
	waits := func(reason evidence.Reason, stack string, waker uint64, wake string) *trace {
		return newTrace().wait(9, 0, 200*ms, reason, stack, waker, "shop.other:3"+wake)
	}
	locks := func(stack string, waker uint64) *written {
		return after(waits(evidence.Mutex, stack+inMutex, waker, " sync.(*RWMutex).RUnlock"), evidence.Mutex, commit)
	}
	sleeps := func(stack string) *trace { return newTrace().sleep(9, 0, 200*ms, stack) }
	preempted := func(stack string) *trace {
		return newTrace().event(9, 0, evidence.Preempted, stack).event(9, 200*ms, evidence.Running, "")
	}
	const then, before = "9 for 800", "9 for 1000"
	checkStories(t, heldLongest, map[string]storyCase{
		"at a wait at the waiter's line":      {locks("shop.job:7 shop.orders:1", 0), then},
		"not in another file":                 {locks("shop.job:7 example.com/dep.f:1", 8), before},
		"nor of another kind":                 {after(waits(evidence.ChanSend, "shop.job:7 shop.orders:1"+send, 8, inChan), evidence.Mutex, commit), before},
		"nor with no stack":                   {after(waits(evidence.Mutex, "", 8, unlock), evidence.Mutex, commit), before},
		"at one in the function that lets go": {locks(commit, 8), then},
		"if anybody ended it":                 {locks(commit, 0), before},
		"on a channel, in the same way":       {after(waits(evidence.ChanSend, commit+send, 8, unlock), evidence.ChanSend, commit), then},
		"and not in another":                  {after(waits(evidence.ChanSend, commit+send, 8, inChan), evidence.ChanSend, commit), before},
		"at one in a function beside it":      {locks("shop.job:7 shop.begin:4", 8), then},
		"not in one that it calls":            {locks(commit+" shop.audit:4", 8), before},
		"unless that is named for locking":    {locks(commit+" shop.rowLock:4", 8), then},
		"or acquiring":                        {locks(commit+" shop.acquireRow:4", 8), then},

		"after work in another job":             {after(sleeps("shop.other:2"), evidence.Mutex, commit), then},
		"and the wait for a CPU that follows":   {after(newTrace().event(9, 0, evidence.Blocked, "shop.other:2").event(9, 100*ms, evidence.Woken, "").event(9, 200*ms, evidence.Running, ""), evidence.Mutex, commit), then},
		"a cut stack tells nothing":             {after(sleeps(cut), evidence.Mutex, commit), before},
		"nor a cut one that lets go":            {after(sleeps("shop.other:2"), evidence.Mutex, cut), before},
		"nor one outside the application":       {after(sleeps("shop.other:2"), evidence.Mutex, "log.Println"), before},
		"nor a preemption":                      {after(preempted("shop.other:2"), evidence.Mutex, commit), before},
		"unless one function takes and lets go": {after(preempted("shop.other:2"), evidence.Mutex, "shop.job:9 shop.orders:3"), then},
	})
}

func TestTrailGoesOnAtAWaiterThatLostARace(t *testing.T) {
	// Goroutine 10 wakes 8 at 700 ms, but 9 gets there first. 8 then only passes it on.
	race := func(reason evidence.Reason, first string, meanwhile func(*trace)) *written {
		tr := newTrace().wait(handlerID, 0, second, reason, lock, 8, "shop.orders:3"+unlock).
			sleep(10, 0, 700*ms-us, "shop.job:2").sleep(9, 0, second-20*us, "shop.newcomer:2").wait(8, 0, 700*ms, reason, first, 10, "shop.job:3"+unlock)
		if meanwhile != nil {
			meanwhile(tr)
		}
		return tr.wait(8, 700*ms+50*us, second-10*us, reason, lock, 9, "shop.newcomer:3"+unlock).of(second)
	}
	beside := func(tr *trace) {
		tr.events[9][0].At += 900 * ms
		tr.wait(6, 0, 800*ms, evidence.Mutex, lock, 5, "shop.other:3"+unlock).sleep(5, 0, 800*ms-us, "shop.other:2")
	}
	works := func(tr *trace) {
		for i := range time.Duration(8) {
			tr.preempt(8, 700*ms+(i+1)*us, "shop.orders:2")
		}
	}
	checkStories(t, heldLongest, map[string]storyCase{
		"it queued again at once": {race(evidence.Mutex, lock, nil), "10 for 700"},
		"whoever else was ahead":  {race(evidence.Mutex, lock, beside), "10 for 700"},
		"after another wait":      {race(evidence.Mutex, "shop.orders:5"+inMutex, nil), "9 for 1000"},
		"after a system call":     {race(evidence.Mutex, lock, func(tr *trace) { tr.event(8, 700*ms+us, evidence.Syscall, lock) }), "9 for 1000"},
		"after much work":         {race(evidence.Mutex, lock, works), "9 for 1000"},
		"a channel has no race":   {race(evidence.ChanSend, lock, nil), "9 for 1000"},
	})
}

func TestTrailGoesOnAtTheWaiterAhead(t *testing.T) {
	// The handler waits from 100 ms, and goroutine 8, which never queued, holds since some time.
	// Goroutine 6 was handed a mutex by 9 at 500 ms.
	ahead := func(since time.Duration, stack string, from time.Duration) *trace {
		return newTrace().wait(handlerID, 100*ms, second, evidence.Mutex, lock, 8, "shop.newcomer:3"+unlock).sleep(8, since, second-us, "shop.newcomer:2").
			wait(6, from, 500*ms, evidence.Mutex, stack, 9, "shop.job:3"+unlock).sleep(9, 0, 500*ms-us, "shop.job:2")
	}
	beforeOthers := func(n uint64) *written {
		tr := ahead(990*ms, lock, 50*ms)
		for i := range n {
			tr.wait(100+i, 0, 600*ms+time.Duration(i), evidence.Mutex, "", 5, "shop.other:6"+unlock)
		}
		return tr.of(second)
	}
	checkStories(t, heldLongest, map[string]storyCase{
		"at the same line":                   {ahead(990*ms, lock, 50*ms).of(second), "9 for 400"},
		"before 255 other handovers":         {beforeOthers(255), "9 for 400"},
		"not before more":                    {beforeOthers(256), "nobody"},
		"not at another":                     {ahead(990*ms, "shop.orders:5"+inMutex, 50*ms).of(second), "nobody"},
		"nor one that came later":            {ahead(990*ms, lock, 150*ms).of(second), "nobody"},
		"nor if the holder had it all along": {ahead(0, lock, 50*ms).of(second), "8 for 900"},
	})
}

func TestWhereATrailEnds(t *testing.T) {
	// Goroutine 8 only passes on what it waited for, having waited for a CPU in between.
	through := func(reason evidence.Reason, wake string) *written {
		tr := newTrace().wait(handlerID, 0, second, reason, lock, 8, "shop.serve:1 shop.orders:3"+unlock).
			sleep(9, 0, second-30*us, "shop.job:2").wait(8, 0, second-20*us, reason, lock, 9, "shop.job:3"+wake)
		tr.events[8][1].State, tr.Handovers = evidence.Woken, nil
		return tr.event(8, second-10*us, evidence.Running, "").of(second)
	}
	busy := behind(9, "shop.job:3")
	for i := range time.Duration(50_000) {
		busy.sleep(9, 20*i*us, (20*i+10)*us, "shop.job:2")
	}
	checkStories(t, heldLongest, map[string]storyCase{
		"not at a wait for a CPU":       {through(evidence.Mutex, unlock), "9 for 1000"},
		"also if the reason is unknown": {through(evidence.Unknown, unlock), "9 for 1000"},
		"at a wait that was cancelled":  {through(evidence.Mutex, " context.(*cancelCtx).cancel"), "nobody"},
		"after 50,000 events":           {busy.of(second), "9 for 500"},
	})
}
