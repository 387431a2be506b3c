//go:build linux || darwin

package disk

import (
	"math"
	"syscall"
)

// volumeSize returns the bytes that the volume of dir can hold.
func volumeSize(dir string) int64 {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil || fs.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(fs.Blocks * uint64(fs.Bsize))
}
