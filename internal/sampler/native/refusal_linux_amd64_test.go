package native

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/report"
)

// refuse makes a system call fail in this process from now on, as a sandbox would.
func refuse(t *testing.T, call uint32) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Skip("no seccomp: ", errno)
	}
}

// inChild reports whether this is a process of the test's own, which it may change
// for good. If not, it runs the test in one.
func inChild(t *testing.T) bool {
	const marker = "TAILPROF_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), marker+"=1")
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func TestRefusalsOfTheKernelAreReported(t *testing.T) {
	for name, call := range map[string]uint32{"process_vm_readv": unix.SYS_PROCESS_VM_READV, "timer_create": unix.SYS_TIMER_CREATE} {
		t.Run(name, func(t *testing.T) {
			if !inChild(t) {
				return
			}
			lib := nativetest.Load(t, "work.c")
			refuse(t, call)
			s, set := open(t)
			a, _ := startThread(t, lib, "start_outer", running)
			eventually(t, func() string {
				got, why := threadSampler(s, a)(), status(set).Why
				return want(got.State == report.Running && got.Stack == nil && strings.Contains(why, name+": operation not permitted"), why)
			})
		})
	}
}
