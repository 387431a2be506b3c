package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func TestKilledDuringWrites(t *testing.T) {
	if dir := os.Getenv(childVariable); dir != "" {
		config := eager(dir)
		config.Logger = slog.New(slog.NewJSONHandler(os.Stdout, nil))
		h := start(t, config)
		for end := time.Now().Add(proftest.Patience); time.Now().Before(end); time.Sleep(100 * time.Microsecond) {
			h.run("job", func() {})
		}
		return
	}
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var logged []string
	var torn int
	const rounds = 100
	for range rounds {
		// Only a cause's first three captures have a line of their own.
		logged = append(logged, killAfter(t, dir, 1+random.IntN(3), time.Duration(random.IntN(1500))*time.Microsecond)...)
		if _, err := os.Stat(filepath.Join(dir, ".tailprof", "writing")); err == nil {
			torn++
		}
	}
	h := start(t, eager(dir))
	listed := h.holds(append(logged, h.capture(1)...)...)
	files, err := filepath.Glob(filepath.Join(dir, "job", "*.pb.gz"))
	check(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		if r, err := pproffmt.DecodeReport(data); err != nil || listed[r.ID] == nil {
			t.Errorf("%s is damaged or not listed: %v", file, err)
		}
	}
	if len(files) != len(listed) {
		t.Errorf("%d files, and %d listed", len(files), len(listed))
	}
	t.Logf("%d kills, %d of which left a half-written file; %d captures logged, %d listed", rounds, torn, len(logged), len(listed))
}

// killAfter kills a writer soon after it has logged so many captures, and returns all that it logged.
func killAfter(t *testing.T, dir string, captures int, delay time.Duration) (ids []string) {
	cmd := child(t, dir)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var line struct{ Level, ID string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Level == "ERROR" {
			t.Error("the writer logged", lines.Text())
		}
		if line.ID == "" {
			continue
		}
		if ids = append(ids, line.ID); len(ids) == captures {
			time.Sleep(delay)
			check(t, cmd.Process.Kill())
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the writer ended by itself, after %d captures: %v", len(ids), err)
	}
	return ids
}

// share has this process and a child each save so many captures in one Dir at the
// same time. It returns nil in the child.
func share(t *testing.T, limit int64, captures int) (h *host, dir string, ids []string) {
	config := eager(os.Getenv(childVariable))
	config.MaxDiskBytes = limit
	if config.Dir != "" {
		h = start(t, config)
		fmt.Println("ready")
		fmt.Println("saved", strings.Join(h.capture(captures), "\nsaved "))
		return nil, "", nil
	}
	t.Parallel()
	config.Dir = t.TempDir()
	h = start(t, config)
	cmd := child(t, config.Dir)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var other strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &other)); lines.Scan(); {
		if lines.Text() == "ready" {
			ids = h.capture(captures)
		} else if id, ok := strings.CutPrefix(lines.Text(), "saved "); ok {
			ids = append(ids, id)
		}
	}
	if err := cmd.Wait(); err != nil || len(ids) != 2*captures || h.figures()["dropped_captures"] != 0 {
		t.Fatalf("%d of %d captures, %v dropped here: %v\n%s", len(ids), 2*captures, h.figures()["dropped_captures"], err, &other)
	}
	return h, config.Dir, ids
}

func TestTwoProcessesSeeEachOthersCaptures(t *testing.T) {
	if h, _, ids := share(t, 0, 200); h != nil {
		if listed := h.holds(ids...); len(listed) != len(ids) {
			t.Errorf("%d are listed, want %d", len(listed), len(ids))
		}
	}
}

func TestTwoProcessesKeepToOneLimit(t *testing.T) {
	const limit = 256 << 10
	if h, dir, ids := share(t, limit, 400); h != nil {
		if listed := h.holds(h.capture(1)...); len(listed) >= len(ids) {
			t.Errorf("all %d were kept, so the limit was not tested", len(listed))
		}
		if used := inspect.FileBytes(dir); used > limit {
			t.Errorf("the files take %d bytes, past the limit of %d", used, limit)
		}
	}
}
