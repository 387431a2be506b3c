package budget

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// threadCPU makes a raw call, since any other may cost the caller its CPU: with all
// of them taken, that is a long wait, just when samples are needed.
func threadCPU() time.Duration {
	var ts unix.Timespec
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_THREAD_CPUTIME_ID, uintptr(unsafe.Pointer(&ts)), 0) // fails only for an unknown clock
	return time.Duration(ts.Nano())
}
