package disk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	liveSuffix   = ".live"
	lockPatience = 5 * time.Second // the holder may be a stopped process
	lockPoll     = 2 * time.Millisecond
)

// livePath returns the file that an instance keeps locked for as long as it runs.
func livePath(dir string, instance uint32) string {
	return filepath.Join(dir, stateFolder, fmt.Sprintf("%08x%s", instance, liveSuffix))
}

func (s *Store) lockPath() string { return filepath.Join(s.dir, stateFolder, "lock") }

// isAlive reports whether the file is locked. It creates nothing.
func isAlive(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY|noSurprises))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// lockMode is read-only where that can be locked, since a file that is open for
// writing keeps the host from remounting its disk read-only. NFS refuses such a
// lock, and package flock then opens the file again for writing.
func lockMode() int {
	switch runtime.GOOS {
	case "aix", "illumos", "solaris":
		return os.O_RDWR
	}
	return os.O_RDONLY
}

func acquire(ctx context.Context, path string) (*flock.Flock, error) {
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|lockMode()|noSurprises))
	if _, err := lock.TryLockContext(ctx, lockPoll); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another process has held %s for %v", path, lockPatience)
	} else if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return lock, nil
}

// attach makes sure that the directory exists and that this instance's lock is in
// it. Either may have been deleted since the last time.
func (s *Store) attach() error {
	path := livePath(s.dir, s.instance)
	if s.live != nil {
		held, heldErr := s.live.Stat()
		if there, err := os.Lstat(path); err == nil && heldErr == nil && os.SameFile(held, there) {
			return nil
		}
		_ = s.live.Close() // its file has gone
		s.live = nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// In a shared temp directory, anyone may have taken the name meanwhile.
	if s.wasPrivate {
		if err := checkPrivate(s.dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	var err error
	s.live, err = acquire(s.ctx, path)
	return err
}

// removeLeftovers deletes what dead instances left in the state folder. It needs
// the directory's lock.
func (s *Store) removeLeftovers() {
	_ = os.Remove(s.tempPath()) // mostly there is none
	files, _ := os.ReadDir(filepath.Join(s.dir, stateFolder))
	for _, file := range files {
		path := filepath.Join(s.dir, stateFolder, file.Name())
		if strings.HasSuffix(path, liveSuffix) && file.Type().IsRegular() && !isAlive(path) {
			_ = os.Remove(path) // it is empty, and the next survey tries again
		}
	}
}
