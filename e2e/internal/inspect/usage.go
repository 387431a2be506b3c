package inspect

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

// MiB is the unit in which memory is shown.
const MiB = 1 << 20

// LiveHeap returns the bytes of heap that survive two collections, the second
// of which empties the sync.Pools.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC()
	return metric("/gc/heap/live:bytes")
}

// Allocated returns the bytes of heap that were ever allocated.
func Allocated() int64 { return metric("/gc/heap/allocs:bytes") }

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// CPU returns the process's user and system time.
func CPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// FileBytes returns the size of the files below dir, which may be changing.
func FileBytes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
