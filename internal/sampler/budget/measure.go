package budget

import (
	"runtime"
	"time"
)

// Measure runs work, which should not block for long, and returns the CPU time
// that it took. Wall time would count a busy machine's delays as our cost, and
// sample least just when requests are slow.
func Measure(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := threadCPU()
	work()
	return threadCPU() - start
}
