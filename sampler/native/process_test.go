package native_test

import (
	"context"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/report"
)

// onMain carries work to the main goroutine, which no test runs on.
var onMain = make(chan func())

func TestMain(m *testing.M) {
	go func() {
		nativetest.Main(m)
		close(onMain)
	}()
	for work := range onMain {
		work()
	}
}

func TestAJobOnTheMainGoroutineHasItsFrames(t *testing.T) {
	needsFastPath(t)
	lib := nativetest.Load(t, "work.c")
	for _, mode := range []tailprof.TimelineMode{tailprof.TimelineOff, tailprof.TimelineAlways} {
		config := hardest()
		config.Timeline = mode
		p := start(t, config)
		onMain <- func() { p.run("job", func(context.Context) { lib.Call("compute_then_doze", 200_000) }) }
		all := p.next().Profile(report.AllView)
		if inC := timeIn(all, "compute_then_doze;"); inC < time.Duration(all.Total())/2 {
			t.Errorf("in mode %d, %v of %v has frames of C", mode, inC, time.Duration(all.Total()))
		}
		p.Close()
	}
}
