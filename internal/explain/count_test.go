package explain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
)

func TestVerdictCountsWaits(t *testing.T) {
	naps := func(lengths ...int) *written {
		tr, at := newTrace(), time.Duration(0)
		for _, n := range lengths {
			tr.sleep(handlerID, at, at+time.Duration(n)*ms, "shop.orders:1")
			at += time.Duration(n)*ms + 10*us
		}
		return tr.of(at)
	}
	sampledFirst := func(millis int, w *written) *written {
		return w.earlier(millis, blocked("shop.orders:1"+asleep))
	}
	const sleeping, reading = " sleeping at :1 (orders)", "shop.orders:1 os.(*File).Read"
	verdicts(t, map[string]*written{
		"10.0 s of 10.0 s" + sleeping + ", in one wait":                       naps(1, 10000),
		"10.0 s of 10.0 s" + sleeping + ", in 100 waits of about 100 ms":      naps(slices.Repeat([]int{100}, 100)...),
		"1.0 s of 1.0 s" + sleeping + ", in 2 waits, one of them 800 ms":      naps(200, 800),
		"1.0 s of 1.0 s" + sleeping + ", with one wait of at least 500 ms":    sampledFirst(500, naps(500)),
		"1.0 s of 1.0 s" + sleeping:                                           sampledFirst(700, naps(300)),
		"1.0 s of 1.0 s" + sleeping + ", in at least 2 waits of about 250 ms": sampledFirst(500, naps(250, 250)),
		"1.0 s of 1.0 s" + sleeping + ", in 2 waits of about 500 ms":          naps(400, 600),
		"1.0 s of 1.0 s waiting for a file at :1 (orders), in one wait": newTrace().event(handlerID, 0, evidence.Syscall, reading).wait(handlerID, 100*ms, 900*ms, evidence.Network, reading, 0, "").
			event(handlerID, 900*ms+us, evidence.Syscall, reading).of(second),
		// Calls and waits on record are not counted a second time.
		"1.0 s of 1.0 s in a call to mail at :1 (orders)": naps(1000).called(handlerID, "queue", "mail", "", 0, 1000),
		"1.0 s of 1.0 s waiting for db at :1 (orders)":    naps(1000).waitingFor("", 0, between(0, 1000)),
	})
}
