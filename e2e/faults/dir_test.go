package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func TestDirDeletedWhileRunning(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "profiles")
	h := start(t, eager(dir))
	h.capture(20)
	check(t, os.RemoveAll(dir))
	h.read("/", "/groups", "/status")
	if listed := h.holds(h.capture(5)...); len(listed) != 5 {
		t.Errorf("%d are listed, want the 5 new ones", len(listed))
	}

	for range 20 {
		for range 10 {
			h.run("job", func() {})
		}
		_ = os.RemoveAll(dir) // it may meet a new file, and fail
	}
	h.settle()
	proftest.Eventually(t, "the directory is gone", func() bool { return os.RemoveAll(dir) == nil })
	last := h.capture(5)
	check(t, h.Close())
	start(t, eager(dir)).holds(last...)
}

// A test may not set the clock. So these leave in Dir what a process would have
// left whose clock was wrong: requests and files of another time.
func leaveFromAnotherTime(t *testing.T, n int, shift time.Duration) (dir string, ids []string) {
	source := start(t, eager(t.TempDir()))
	ids, dir = source.capture(n), t.TempDir()
	store, err := disk.Open(disk.Config{Dir: dir})
	check(t, err)
	for _, r := range source.opened() {
		r.Start = r.Start.Add(shift)
		check(t, store.SaveReport(r))
	}
	check(t, store.Close())
	// Without its index, a store takes the time of saving from the files.
	check(t, os.RemoveAll(filepath.Join(dir, ".tailprof")))
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Now().Add(shift))
	}))
	return dir, ids
}

const day = 24 * time.Hour

func TestClockJumpedWithinMaxAge(t *testing.T) {
	t.Parallel()
	for _, shift := range []time.Duration{-10 * day, 10 * day, 3650 * day} {
		dir, ids := leaveFromAnotherTime(t, 10, shift)
		h := start(t, eager(dir))
		h.holds(append(ids, h.capture(3)...)...)
		h.read("/", "/groups", "/groups?key=job")
	}
}

func TestClockJumpedForwardPastMaxAge(t *testing.T) {
	t.Parallel()
	dir, _ := leaveFromAnotherTime(t, 10, -3650*day)
	h := start(t, eager(dir))
	if listed := h.holds(h.capture(3)...); len(listed) != 3 || h.figures()["store_expired"] != 10 {
		t.Errorf("%d are listed and %v counted as expired, want 3 and 10", len(listed), h.figures()["store_expired"])
	}
}

func TestFilesFromTheFutureDoNotCrowdOutNewCaptures(t *testing.T) {
	t.Parallel()
	source := start(t, eager(t.TempDir()))
	source.capture(100)
	dir, _ := leaveFromAnotherTime(t, 100, 365*day)
	config := eager(dir)
	config.MaxDiskBytes = int64(source.figures()["disk_bytes"])
	h := start(t, config)
	ids := h.capture(100)
	h.holds(ids[len(ids)-10:]...)
}

// Each save of a hung request reads the wall clock anew, so even a steady one moves its start a little.
func TestHungRequestsSavedAgainAreListedOnce(t *testing.T) {
	t.Parallel()
	const hung = 20
	config := eager(t.TempDir())
	config.SLA = 20 * time.Millisecond
	h := start(t, config)
	var jobs sync.WaitGroup
	release := make(chan struct{})
	for range hung {
		jobs.Go(func() { h.run("job", func() { <-release }) })
	}
	proftest.Eventually(t, "each is saved three times", func() bool { return h.figures()["partial_saves"] >= 3*hung })
	close(release)
	jobs.Wait()
	if f := h.settle(); f["disk_profiles"] != hung {
		t.Errorf("%d requests left %v profiles on disk", hung, f["disk_profiles"])
	}
	if listed := h.opened(); len(listed) != hung {
		t.Errorf("%d are listed, want %d", len(listed), hung)
	}
}
