package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

const (
	receiving = "shop.orders:1" + inChan
	send      = " runtime.chansend1"
)

// answered has the handler wait on a channel for a second, until waker sends.
func answered(waker uint64) *trace {
	return newTrace().wait(handlerID, 0, second, evidence.ChanReceive, receiving, waker, "shop.last:2"+send)
}

func TestTracedWaitIsContinuedInWhoeverEndedIt(t *testing.T) {
	// Goroutine 8 works, and then starts the one that answers.
	relay := func(last uint64) *trace {
		tr := answered(last).born(8, handlerID, 0).sleep(8, 0, 600*ms, "shop.first:1").exit(8, 600*ms+us).sleep(last, 600*ms, second, "shop.last:1")
		for id := uint64(9); id <= last; id++ {
			tr.born(id, id-1, 600*ms)
		}
		return tr
	}
	ended := func(reason evidence.Reason, wait string) *written {
		return newTrace().wait(handlerID, 0, second, reason, "shop.orders:1"+wait, 8, "shop.a:2"+unlock).born(8, handlerID, 0).sleep(8, 0, second, "shop.a:1").of(second)
	}
	stackless := newTrace().wait(handlerID, 0, second, evidence.Unknown, "", 8, "shop.a:2"+unlock).born(8, handlerID, 0).sleep(8, 0, second, "shop.a:1")
	nested := answered(8).born(8, handlerID, 0).born(9, handlerID, 0).wait(8, 0, second-us, evidence.ChanReceive, "shop.a:1"+inChan, 9, "shop.b:2"+send)
	checkStories(t, criticalPath, map[string]storyCase{
		"a child":                        {ended(evidence.WaitGroup, inGroup), "orders>a 1000"},
		"before its start, its parent":   {relay(9).of(second), "orders>first 600, orders>last 400"},
		"also if their ids were known":   {relay(9).of(second).knowing(8, 9), "orders>first 600, orders>last 400"},
		"a parent with no stack":         {relay(10).event(9, 600*ms, evidence.Running, "").exit(9, 601*ms).of(second), "orders 600, orders>last 400"},
		"not that of one that was lent":  {relay(9).of(second).lent(9, 600, 1000), "orders 600, orders>last 400"},
		"nor the handler":                {nested.sleep(9, 600*ms, second, "shop.b:1").of(second), "orders>a 600, orders>a>b 400"},
		"not a wait for a pool":          {ended(evidence.Select, inPool), "orders 1000"},
		"nor for a mutex in a library":   {ended(evidence.Mutex, " database/sql.(*DB).query"+inMutex), "orders 1000"},
		"nor one with no stack":          {stackless.of(second).sampled(0, 1000, blocked(lock)), "orders 1000"},
		"nor for the collector to start": {ended(evidence.Semaphore, " runtime.gcStart"), "orders 1000"},
	})
}

func TestPathFollowsOnlySoManyGoroutines(t *testing.T) {
	// chain has n goroutines, each waiting for the next, and the last asleep.
	chain := func(n uint64, name func(id uint64) string) *written {
		tr, last := answered(8), 7+n
		for id := uint64(8); id < last; id++ {
			tr.born(id, id-1, 0).wait(id, 0, second-time.Duration(id), evidence.ChanReceive, name(id)+inChan, id+1, name(id+1)+send)
		}
		return tr.born(last, last-1, 0).sleep(last, 0, second-time.Duration(last), "shop.last:1").of(second)
	}
	// heirs has n goroutines, each starting the next, and the first asleep.
	heirs := func(n uint64) *written {
		tr := answered(7+n).born(8, handlerID, 0).sleep(8, 0, 600*ms, "shop.last:1")
		for id := uint64(9); id <= 7+n; id++ {
			at := 600*ms + time.Duration(id)
			tr.born(id, id-1, at).sleep(id, at, second, "shop.heir:1")
		}
		return tr.of(second)
	}
	unlike, alike := func(id uint64) string { return fmt.Sprint("shop.step:", id) }, func(uint64) string { return "shop.step:1" }
	checkStories(t, func(rep *report.Report) string { return fmt.Sprint(strings.Contains(criticalPath(rep), "last")) }, map[string]storyCase{
		"12 nested waits":   {chain(12, unlike), "true"},
		"13":                {chain(13, unlike), "false"},
		"2000 in one queue": {chain(2000, alike), "true"},
		"2001":              {chain(2001, alike), "false"},
		"2000 generations":  {heirs(2000), "true"},
		"2001 of them":      {heirs(2001), "false"},
	})
}

func TestWhomASampledWaitIsFor(t *testing.T) {
	const joining, inC = "shop.orders:1" + inGroup, "shop.orders:1 runtime.cgocall"
	a, b, worker := napping("a"), napping("b"), thread(1, running("deflate@libz"))
	beside := func(g ...evidence.Goroutine) *written { return observe().then(1000, g...) }
	// unended has a wait in the trace that no goroutine ended.
	unended := func(stack string, d time.Duration) *written {
		return newTrace().wait(handlerID, 0, d, evidence.Unknown, stack, 0, "").of(d)
	}
	limited := func(q evidence.Queue) *written { return beside(awaiting(semaphore, receiving), a).steadily(q) }
	checkStories(t, criticalPath, map[string]storyCase{
		"in a select, also a child that ended early": {observe().then(600, blocked(receiving), a, b).then(400, blocked(receiving), b), "orders>a 300, orders>b 700"},
		"in a WaitGroup, the last that was seen beside it": {
			unended(joining, second).sampled(0, 500, blocked(joining), a, b).sampled(500, 800, blocked(joining), b).sampled(800, 900, running("shop.orders:2"), a).sampled(900, 1000, a),
			"orders>b 800, orders>a 200"},
		"nobody, if it is short and traced": {unended(receiving, 10*ms).sampled(0, 10, blocked(receiving), a), "orders 10"},
		"or a child's": {
			answered(8).born(8, handlerID, 0).wait(8, 0, second, evidence.ChanReceive, "shop.b:1"+inChan, 0, "").of(second).sampled(0, 1000, blocked(receiving), a), "orders>b 1000"},

		"nobody, if others hold the channel": {limited(queue(semaphore, group(1, "job")...)), "orders 1000"},
		"a child, if the request does":       {limited(queue(semaphore, each(group(1, "a"), own)...)), "orders>a 1000"},
		"or if they hold something else":     {limited(queue(mutexA, group(1, "job")...)), "orders>a 1000"},

		"in C, a thread": {beside(handler(report.Syscall, inC), a, worker), "orders>deflate 1000"},
		"also by the trace": {
			newTrace().event(handlerID, 0, evidence.Syscall, "shop.orders:1 runtime._Cfunc_f").of(second).sampled(0, 1000, worker), "orders>deflate 1000"},
		"in a callback from C, a child": {beside(blocked(inC+" shop.callback:2"+inGroup), a), "orders>callback>a 1000"},
		"not while it computes":         {beside(running(inC), worker), "orders 1000"},
		"or wants to":                   {beside(handler(report.Runnable, inC), worker), "orders 1000"},
		"nor outside C":                 {beside(blocked("shop.orders:1"+asleep), worker), "orders 1000"},
	})
}
