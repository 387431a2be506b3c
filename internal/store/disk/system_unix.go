//go:build unix

package disk

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Flags that keep an open from following a link, and from waiting on a named pipe or a device.
const (
	noSurprises = syscall.O_NOFOLLOW | syscall.O_NONBLOCK | syscall.O_NOCTTY
	onlyFolder  = syscall.O_DIRECTORY
)

func checkOwner(dir string, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	// The group's bits pass: Kubernetes sets them on a volume with an fsGroup.
	if info.Mode().Perm()&0o007 != 0 {
		return fmt.Errorf("%s is open to other users (%v)", dir, info.Mode().Perm())
	}
	return nil
}
