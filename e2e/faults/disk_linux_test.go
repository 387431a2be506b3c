package faults

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// ownMounts keeps a child's mounts from the rest of the machine.
func ownMounts(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
}

// smallDisk returns the root of a new file system of 1 MiB.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skip("cannot mount a tmpfs:", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// checkOutage wants drops counted and explained while the disk is broken, what
// was saved before still served, and saving to resume by itself.
func checkOutage(t *testing.T, dir string, cause error, breakDisk, mend func()) {
	rig := proftest.Start(t, eager(dir))
	h := &host{rig.Profiler, t, inspect.Pages{Handler: rig.Handler()}}
	before := h.capture(5)
	breakDisk()
	h.capture(50)
	if f := h.figures(); f["dropped_captures"] != 50 {
		t.Errorf("%v of 50 captures were counted as dropped", f["dropped_captures"])
	}
	if lines := strings.Count(rig.Log(), cause.Error()); lines < 1 || lines > 5 {
		t.Errorf("the log says %q %d times:\n%s", cause, lines, rig.Log())
	}
	if listed := h.holds(before...); len(listed) != len(before) {
		t.Errorf("%d are listed, and %d were saved", len(listed), len(before))
	}
	h.read("/", "/groups", "/status")
	mend()
	h.holds(append(before, h.capture(5)...)...)
}

func TestFullDisk(t *testing.T) {
	if !alone(t, ownMounts) {
		return
	}
	root := smallDisk(t)
	filler := filepath.Join(root, "filler")
	checkOutage(t, filepath.Join(root, "profiles"), syscall.ENOSPC, func() {
		if err := os.WriteFile(filler, make([]byte, 2*inspect.MiB), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatal("filling the disk:", err)
		}
	}, func() { check(t, os.Remove(filler)) })
}

func TestDiskSmallerThanTheLimitStillTakesNewCaptures(t *testing.T) {
	if !alone(t, ownMounts) {
		return
	}
	h := start(t, eager(smallDisk(t)))
	h.capture(400)
	h.holds(h.capture(1)...)
}

func TestDiskTurnsReadOnly(t *testing.T) {
	if !alone(t, ownMounts) {
		return
	}
	dir := smallDisk(t)
	// The open lock file forbids a remount, so a read-only mount covers the disk.
	checkOutage(t, dir, syscall.EROFS, func() {
		check(t, syscall.Mount(dir, dir, "", syscall.MS_BIND, ""))
		check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""))
	}, func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

func TestDiskIsReadOnlyFromTheStart(t *testing.T) {
	if !alone(t, ownMounts) {
		return
	}
	dir := smallDisk(t)
	check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	if _, err := tailprof.New(tailprof.Config{Dir: dir}); !errors.Is(err, syscall.EROFS) || !strings.Contains(err.Error(), "Config.Dir") {
		t.Errorf("with Dir set, New gave %v", err)
	}

	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "TMPDIR"} {
		t.Setenv(name, dir)
	}
	prof, err := tailprof.New(eager(""))
	check(t, err)
	defer prof.Close()
	h := &host{prof, t, inspect.Pages{Handler: prof.Handler()}}
	h.holds(h.capture(3)...)
	if h.figures()["memory_store_bytes"] == 0 {
		t.Error("with no Dir, the captures are not in memory")
	}
}
