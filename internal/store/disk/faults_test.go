package disk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

func TestDamagedAndForeignFilesAreCountedAndLeftAlone(t *testing.T) {
	f := open(t, Config{MaxBytes: 30 << 10})
	storetest.Save(t, f, storetest.Report(1), storetest.Report(2), storetest.Report(3))
	good, err := os.ReadFile(pathOf(f.dir, storetest.Report(1)))
	storetest.Must(t, err)
	folder := filepath.Dir(pathOf(f.dir, storetest.Report(1)))
	planted := map[string][]byte{
		filepath.Join(f.dir, "notes.txt"):                                            []byte("mine"),
		filepath.Join(folder, "keep.pb.gz"):                                          good,
		filepath.Join(f.dir, "kept", filepath.Base(pathOf("", storetest.Report(1)))): good,
		pathOf(f.dir, storetest.Report(900)):                                         []byte("not a profile"),
	}
	for path, data := range planted {
		storetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		storetest.Must(t, os.WriteFile(path, data, 0o600))
	}
	storetest.Must(t, os.Truncate(pathOf(f.dir, storetest.Report(2)), 20))

	f = f.reopen(t)
	wantListed(t, f, 3, 1)
	page, err := f.List(t.Context(), store.Query{Limit: 9})
	if err != nil || len(page.Warnings) != 1 || !strings.Contains(page.Warnings[0], storetest.ID(2)) {
		t.Errorf("warnings %q, error %v", page.Warnings, err)
	}
	damaged, foreign := storetest.Figure(t, f.set, "disk_damaged_files"), storetest.Figure(t, f.set, "disk_foreign_files")
	if damaged != 2 || foreign != 3 || strings.Count(f.log.String(), "damaged file") != 2 || !f.log.Has("foreign files") {
		t.Errorf("%d damaged and %d foreign, with the log\n%s", damaged, foreign, f.log)
	}

	for n := 10; n < 50; n++ {
		storetest.Save(t, f, storetest.Report(n, storetest.InGroup(storetest.ID(n))))
	}
	if _, err := os.Stat(pathOf(f.dir, storetest.Report(1))); err == nil {
		t.Error("the folder with foreign files was not emptied of ours")
	}
	for path := range planted {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}

func TestDirectoryDeletedWhileRunning(t *testing.T) {
	f := open(t, Config{})
	storetest.Save(t, f, storetest.Report(1))
	storetest.Must(t, os.RemoveAll(f.dir))
	wantListed(t, f)
	storetest.Save(t, f, storetest.Report(2, storetest.Running))
	wantListed(t, f, 2)
	if held := storetest.Figure(t, f.set, "disk_profiles"); held != 1 || !isAlive(livePath(f.dir, f.instance)) {
		t.Errorf("it counts %d profiles, or lost its lock", held)
	}

	storetest.Must(t, os.RemoveAll(filepath.Dir(pathOf(f.dir, storetest.Report(2)))))
	storetest.Save(t, f, storetest.Report(3))
	wantListed(t, f, 3)
}

func TestFailedWritesLeaveNothingBehind(t *testing.T) {
	for _, fault := range []error{syscall.ENOSPC, syscall.EROFS} {
		for failAt := range 2 {
			f := open(t, Config{})
			storetest.Save(t, f, storetest.Report(1), storetest.Report(2, storetest.Running))
			before := files(t, f.dir)
			for _, n := range []int{2, 3} {
				writes := 0
				f.writeFile = func(path string, data []byte, perm os.FileMode) error {
					if writes++; writes > failAt {
						return errors.Join(os.WriteFile(path, data[:len(data)/2], perm), fault)
					}
					return os.WriteFile(path, data, perm)
				}
				if err := f.SaveReport(storetest.Report(n)); !errors.Is(err, fault) {
					t.Errorf("got %v, want %v", err, fault)
				}
			}
			if _, err := os.Stat(f.tempPath()); err == nil || !slices.Equal(files(t, f.dir), before) || storetest.Figure(t, f.set, "disk_profiles") != 2 {
				t.Errorf("left %q", files(t, f.dir))
			}
			wantListed(t, f, 2, 1)
			f.writeFile = os.WriteFile
			f.Discard(storetest.ID(2))
			storetest.Save(t, f, storetest.Report(3))
			wantListed(t, f, 3, 1)
		}
	}
}

func TestAVolumeSmallerThanTheLimitStillTakesNewCaptures(t *testing.T) {
	f := open(t, Config{MaxBytes: 100 << 10})
	f.writeFile = func(path string, data []byte, perm os.FileMode) error {
		if len(files(t, f.dir)) >= 30 {
			return syscall.ENOSPC
		}
		return os.WriteFile(path, data, perm)
	}
	for n := range 40 {
		storetest.Save(t, f, storetest.Report(n))
	}
	f.writeFile = func(string, []byte, os.FileMode) error { return syscall.ENOSPC }
	for n := range 40 {
		if f.SaveReport(storetest.Report(100+n)) == nil {
			t.Fatal("saved to a disk that someone else keeps full")
		}
	}
	if kept := storetest.Numbers(storetest.All(t, f, store.Query{})); len(kept) < 3 || kept[0] != 39 {
		t.Errorf("kept %v", kept)
	}
}

func TestAge(t *testing.T) {
	f := open(t, Config{})
	storetest.Save(t, f, storetest.Report(1), storetest.Report(2))
	old := time.Now().Add(-DefaultMaxAge - time.Hour)
	storetest.Must(t, os.Chtimes(pathOf(f.dir, storetest.Report(1)), old, old))
	storetest.Must(t, os.Remove(f.journal.path))
	wantListed(t, f.reopen(t), 2)

	idle := open(t, Config{MaxAge: time.Millisecond})
	storetest.Save(t, idle, storetest.Report(1))
	storetest.Must(t, idle.SavePeriod(storetest.Period("a", 0, "g")))
	storetest.Eventually(t, "an idle store to expire its files", func() bool { return storetest.Figure(t, idle.set, "store_expired") == 2 })
	if left := files(t, idle.dir); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestAJumpOfTheWallClockExpiresNothing(t *testing.T) {
	const year = 365 * 24 * time.Hour
	f := open(t, Config{})
	var jump atomic.Int64
	f.clock = newCautiousClock(func() time.Time { return time.Now().Add(time.Duration(jump.Load())).Round(0) })
	for n, by := range []time.Duration{0, year, -year, 0} {
		jump.Store(int64(by))
		storetest.Save(t, f, storetest.Report(n))
		storetest.Must(t, f.tidy())
	}
	wantListed(t, f, 3, 2, 1, 0)
	wantListed(t, f.reopen(t), 3, 2, 1, 0)
}

func TestASmallerLimitAppliesAtTheStart(t *testing.T) {
	f := open(t, Config{})
	for n := range 40 {
		storetest.Save(t, f, storetest.Report(n))
	}
	storetest.Must(t, f.Close())
	f = open(t, Config{Dir: f.dir, MaxBytes: 20 << 10})
	if left := len(files(t, f.dir)); left == 0 || left > 30 {
		t.Errorf("%d files are left", left)
	}
}

func TestLeftoversOfADeathAreCleared(t *testing.T) {
	f := open(t, Config{})
	partial, halfWritten := storetest.Report(1, storetest.Running, storetest.InGroup("provisional")), storetest.Report(2)
	storetest.Save(t, f, partial)
	file, err := os.ReadFile(pathOf(f.dir, partial))
	storetest.Must(t, err)
	storetest.Save(t, f, storetest.Report(1))
	want := files(t, f.dir)

	storetest.Save(t, f, halfWritten)
	storetest.Must(t, os.Remove(pathOf(f.dir, halfWritten)))
	storetest.Must(t, os.Mkdir(filepath.Join(f.dir, "provisional"), 0o700))
	for _, path := range []string{pathOf(f.dir, partial), f.tempPath(), livePath(f.dir, 7)} {
		storetest.Must(t, os.WriteFile(path, file, 0o600))
	}
	f = f.reopen(t)
	if state, _ := os.ReadDir(filepath.Join(f.dir, stateFolder)); !slices.Equal(files(t, f.dir), want) || len(state) != 3 {
		t.Errorf("left %q and %v", files(t, f.dir), state)
	}
}
