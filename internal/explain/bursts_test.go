package explain_test

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
)

func TestRunningTimeGetsTheStackOfItsOwnWork(t *testing.T) {
	const h = handlerID
	runs := func() *trace { return newTrace().event(h, 0, evidence.Running, "") }
	// twice runs for 10 ms between two sleeps.
	twice := func(before, after string) *written {
		return newTrace().sleep(h, 0, 10*ms, before).sleep(h, 20*ms, 30*ms, after).of(30 * ms)
	}
	// again works in a, between two sleeps at line 1, and then for a while before another.
	again := func(work, next string, while time.Duration) *written {
		return newTrace().sleep(h, 0, 10*ms, "shop.orders:1").preempt(h, 15*ms, work).sleep(h, 20*ms, 30*ms, "shop.orders:1").sleep(h, 30*ms+while, 50*ms, next).of(40*ms + while)
	}
	profiled := runs().event(h, 20*ms, evidence.Assisting, "shop.gc:1").event(h, 30*ms, evidence.Running, "").sleep(h, 40*ms, 50*ms, "shop.nap:1")
	for i, stack := range []string{"shop.a:1", "", "shop.assisting:1", "", "shop.asleep:1", "", "shop.b:1"} {
		if stack != "" {
			profiled.CPUSamples = append(profiled.CPUSamples, evidence.CPUSample{Goroutine: h, At: start + time.Duration(10*i+5)*ms, Stack: profiled.stack(stack)})
		}
	}
	const a = "shop.orders:5 shop.a:1"
	checkStories(t, criticalPath, map[string]storyCase{
		"the nearest preemption, even across an assist": {
			runs().preempt(h, 10*ms, "shop.a:1").preempt(h, 30*ms, "").event(h, 60*ms, evidence.Assisting, "shop.gc:1").event(h, 70*ms, evidence.Running, "").preempt(h, 90*ms, "shop.b:1").of(100 * ms),
			"a 50, b 10, gc 10, b 30"},
		"the CPU profiler's samples while it ran": {profiled.of(70 * ms), "a 20, gc 10, a 10, nap 10, b 20"},

		"a burst between the same waits":      {again(a, "shop.orders:1", 900*us), "orders 10, orders>a 10, orders 10, orders>a 1, orders 10"},
		"a short one between others":          {again(a, "shop.orders:2", 900*us), "orders 10, orders>a 10, orders 10, orders>[unsampled] 1, orders 10"},
		"a long one":                          {again(a, "shop.orders:2", 5*ms), "orders 10, orders>a 10, orders 10, orders>a 5, orders 10"},
		"unless that work was somewhere else": {again("shop.a:1", "shop.orders:2", 5*ms), "orders 10, a 10, orders 10, orders>[unsampled] 5, orders 10"},
		"a long one between unknown waits": {
			newTrace().sleep(h, 0, 10*ms, "shop.orders:1").preempt(h, 15*ms, a).wait(h, 20*ms, 30*ms, evidence.Unknown, "", 0, "").of(40 * ms),
			"orders 10, orders>a 10, [unobserved] 10, orders>a 10"},

		"with no sample, the calls that stayed open": {twice("shop.orders:1 shop.a:1", "shop.orders:1 shop.a:2"), "orders>a 10, orders>a>[unsampled] 10, orders>a 10"},
		"around one wait, only the outermost": {
			twice("net/http.serve shop.orders:1 shop.a:1", "net/http.serve shop.orders:1 shop.a:1"), "orders>a 10, orders>[unsampled] 10, orders>a 10"},
	})
}
