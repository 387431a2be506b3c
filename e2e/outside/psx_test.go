//go:build linux && amd64 && cgo

package outside_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/sampler/native"
)

// The first profiler starts before psx has installed its handler, and the second after.
func TestNativeSamplingLeavesPsxItsSignal(t *testing.T) {
	for range 2 {
		rig := proftest.Start(t, tailprof.Config{Native: native.New(native.Config{})})
		if _, _, errno := psx.Syscall3(syscall.SYS_PRCTL, syscall.PR_SET_KEEPCAPS, 0, 0); errno != 0 {
			t.Fatal(errno)
		}
		if err := syscall.Setgid(os.Getgid()); err != nil { // for which glibc signals every thread
			t.Fatal(err)
		}
		if source := rig.Status().Sources["native"]; !source.On || !strings.Contains(source.Why, "psx") {
			t.Errorf("the status is %+v", source)
		}
		rig.Close()
	}
}
