package native_test

import (
	"context"
	"testing"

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
	p := start(t, hardest())
	onMain <- func() { p.run("job", func(context.Context) { lib.Call("compute_then_doze", 200_000) }) }
	if all := p.next().Profile(report.AllView); timeIn(all, "compute_then_doze;compute;") == 0 || timeIn(all, "compute_then_doze;doze;") == 0 {
		t.Errorf("no frames of C in %v", nativetest.Fold(all.Samples[0].Stack))
	}
}
