//go:build unix

package disk

import (
	"bufio"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

var (
	killRounds = flag.Int("kill-rounds", 10, "how often to kill a process that is saving")

	writerDir   = flag.String("writer-dir", "", "be a process that saves to this directory")
	writerFirst = flag.Int("writer-first", 0, "the writer's first request")
	writerLimit = flag.Int64("writer-limit", 0, "the writer's MaxBytes")
)

const writerSaves = 200

// TestWriterProcess is the other process in the tests below. It prints each request that it saved.
func TestWriterProcess(t *testing.T) {
	if *writerDir == "" {
		t.Skip("only for other tests to start")
	}
	instance := fmt.Sprint("writer-", *writerFirst)
	f := open(t, Config{Dir: *writerDir, MaxBytes: *writerLimit, Instance: instance})
	own := func(r *report.Report) { r.Instance = instance }
	for n := *writerFirst; n < *writerFirst+writerSaves; n++ {
		storetest.Save(t, f, storetest.Report(n, own, storetest.Running, storetest.InGroup("provisional")), storetest.Report(n, own))
		fmt.Println(n)
	}
}

// startWriter returns the process, and a channel of the requests that it saves.
func startWriter(t *testing.T, dir string, first int, limit int64) (*exec.Cmd, <-chan int) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWriterProcess$",
		"-writer-dir", dir, "-writer-first", fmt.Sprint(first), "-writer-limit", fmt.Sprint(limit))
	out, err := cmd.StdoutPipe()
	storetest.Must(t, err)
	storetest.Must(t, cmd.Start())
	saved := make(chan int, writerSaves)
	go func() {
		defer close(saved)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if n, err := strconv.Atoi(lines.Text()); err == nil {
				saved <- n
			}
		}
	}()
	return cmd, saved
}

// diskUsage counts as du does.
func diskUsage(t testing.TB, dir string) (bytes int64) {
	storetest.Must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += max(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512)
		}
		return err
	}))
	return bytes
}

func TestTwoProcessesShareOneLimit(t *testing.T) {
	const limit = 1 << 20
	f := open(t, Config{MaxBytes: limit})
	other, saved := startWriter(t, f.dir, 1000, limit)
	last, most := 0, int64(0)
	for last = range saved {
		storetest.Save(t, f, storetest.Report(last-1000, storetest.InGroup("ours")))
		if last%5 == 0 {
			storetest.Must(t, f.change(func() error { most = max(most, diskUsage(t, f.dir)); return nil }))
		}
	}
	storetest.Must(t, other.Wait())
	if most > limit || most < limit*3/4 {
		t.Errorf("the directory took up to %d bytes of %d", most, limit)
	}
	found, err := f.Find(t.Context(), storetest.TraceID(last))
	listed := storetest.Numbers(storetest.All(t, f, store.Query{}))
	if err != nil || len(found.Requests) != 1 || !slices.Contains(listed, last-1000) || 2*len(listed) != len(files(t, f.dir)) {
		t.Errorf("found %+v (%v); listed %d of %d files", found, err, len(listed), len(files(t, f.dir)))
	}
}

func TestFoldersThatNeverShrinkAreCounted(t *testing.T) {
	const limit = 1 << 20
	f := open(t, Config{MaxBytes: limit})
	storetest.Save(t, f, storetest.Report(0, storetest.InGroup("once-busy")))
	name := func(n int) string { return filepath.Join(f.dir, "once-busy", fmt.Sprintf("%0200d", n)) }
	for n := range 600 {
		storetest.Must(t, os.WriteFile(name(n), nil, 0o600))
	}
	for n := range 600 {
		storetest.Must(t, os.Remove(name(n)))
	}
	for n := 1; n < 150; n++ {
		storetest.Save(t, f, storetest.Report(n))
	}
	if used := diskUsage(t, f.dir); used > limit {
		t.Errorf("the directory takes %d bytes of %d", used, limit)
	}
}

func TestKilledWhileSaving(t *testing.T) {
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	var promised []int
	for round := range *killRounds {
		writer, saved := startWriter(t, dir, round*writerSaves, 0)
		promised = append(promised, <-saved)
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond) // to die at any point of a save
		storetest.Must(t, writer.Process.Kill())
		for n := range saved {
			promised = append(promised, n)
		}
		_ = writer.Wait() // it was killed
	}

	f := open(t, Config{Dir: dir})
	all := storetest.All(t, f, store.Query{})
	for _, s := range all {
		r, err := f.Load(t.Context(), s)
		storetest.Must(t, err)
		storetest.Must(t, reporttest.Check(r))
		if r.State == report.InProgress {
			t.Errorf("%s is still running", r.ID)
		}
	}
	for _, n := range promised {
		if !slices.ContainsFunc(all, func(s report.Summary) bool { return s.ID == storetest.ID(n) && s.State == report.Done }) {
			t.Errorf("request %d was saved, and is lost", n)
		}
	}
	if damaged := storetest.Figure(t, f.set, "disk_damaged_files"); damaged > 0 || len(files(t, dir)) != 2*len(all) {
		t.Errorf("%d files for %d requests, %d damaged", len(files(t, dir)), len(all), damaged)
	}
}
