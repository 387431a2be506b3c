package native

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/nativetest"
)

// setgid has glibc send its signal to every thread, through whatever handlers there are.
func setgid(t *testing.T) {
	if err := syscall.Setgid(os.Getgid()); err != nil {
		t.Fatal(err)
	}
}

func TestASignalThatAnotherHasIsLeftAlone(t *testing.T) {
	if !inChild(t) {
		return
	}
	lib, rival := nativetest.Load(t, "work.c"), nativetest.Load(t, "rival.c")
	rival.Call("take_signal", unblockable)
	s, set := open(t)
	if rival.Call("take_signal", unblockable) != 0 {
		t.Error("the rival's handler was replaced")
	}
	setgid(t)
	a, _ := startThread(t, lib, "start_outer", running)
	await(t, "spin;$", threadSampler(s, a))
	if why := status(set).Why; !strings.Contains(why, "signal 33") {
		t.Errorf("the status says %q", why)
	}
}

func TestASignalThatAnotherTakesLaterIsGivenUp(t *testing.T) {
	if !inChild(t) {
		return
	}
	lib, rival := nativetest.Load(t, "work.c"), nativetest.Load(t, "rival.c")
	s, set := open(t)
	a, _ := startThread(t, lib, "start_outer", running)
	await(t, "spin;$", threadSampler(s, a))
	rival.Call("take_signal", unblockable)
	threadSampler(s, a)()
	timers, _ := os.ReadFile("/proc/self/timers")
	if why := status(set).Why; !strings.Contains(why, "replaced the handler of signal 33") || len(timers) > 0 {
		t.Errorf("the status says %q, and the timers are:\n%s", why, timers)
	}
	setgid(t)

	s.Close()
	s, _ = open(t)
	if rival.Call("take_signal", unblockable) != 0 {
		t.Error("the next profiler took the signal back")
	}
	setgid(t)
	await(t, "spin;$", threadSampler(s, a))
}
