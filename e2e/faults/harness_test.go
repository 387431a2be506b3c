package faults

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

var full = flag.Bool("full", false, "use the full sizes, and compare CPU times; run nothing else meanwhile")

func size[T any](quick, whole T) T {
	if *full {
		return whole
	}
	return quick
}

// host is a profiler that, unlike a proftest.Rig, holds no reports for the test.
type host struct {
	*tailprof.Profiler
	t     *testing.T
	pages inspect.Pages
}

func start(t *testing.T, config tailprof.Config) *host {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	}
	prof, err := tailprof.New(config)
	check(t, err)
	t.Cleanup(func() { _ = prof.Close() })
	return &host{prof, t, inspect.Pages{Handler: prof.Handler()}}
}

// eager is a configuration that saves at once, for tests of what happens after that.
func eager(dir string) tailprof.Config {
	return tailprof.Config{Dir: dir, CPUBudget: 1, Timeline: tailprof.TimelineOff}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a job that is to be saved however fast it is, and returns its id.
func (h *host) run(name string, job func()) (id string) {
	_ = h.Do(context.Background(), name, func(ctx context.Context) error {
		execctx.From(ctx).Capture()
		id = execctx.From(ctx).ID()
		job()
		return nil
	})
	return id
}

// capture runs n jobs, and returns when each is saved or dropped.
func (h *host) capture(n int) (ids []string) {
	h.t.Helper()
	for i := range n {
		if ids = append(ids, h.run("job", func() {})); i%200 == 199 { // within the queue's room
			h.settle()
		}
	}
	h.settle()
	return ids
}

// settle waits until captured and dropped add up to slow, and returns the figures.
func (h *host) settle() (f map[string]float64) {
	h.t.Helper()
	for before := -1.0; ; before = f["captured"] {
		// A long queue takes long under the CPU budget, so only a standstill fails.
		proftest.Eventually(h.t, "captured + dropped = slow", func() bool { f = h.figures(); return settled(f) || f["captured"] > before })
		if settled(f) {
			return f
		}
	}
}

func settled(f map[string]float64) bool {
	return f["captures_pending"] == 0 && f["captured"]+f["dropped_captures"] == f["slow_requests"]
}

func (h *host) figures() map[string]float64 {
	h.t.Helper()
	f, err := h.pages.Figures()
	check(h.t, err)
	return f
}

// opened opens and checks every listed request, and returns them by id.
func (h *host) opened() map[string]*report.Report {
	h.t.Helper()
	list, err := h.pages.List()
	check(h.t, err)
	reports := map[string]*report.Report{}
	for _, entry := range list {
		if reports[entry.ID] != nil {
			h.t.Fatalf("%s is listed twice", entry.ID)
		}
		reports[entry.ID], err = h.pages.Report(entry.ID)
		check(h.t, err)
	}
	return reports
}

// holds checks that every listed request opens, and that these are among them.
func (h *host) holds(ids ...string) map[string]*report.Report {
	h.t.Helper()
	reports := h.opened()
	for i, id := range ids {
		if reports[id] == nil {
			h.t.Fatalf("request %d of %d (%s) is not among the %d listed", i+1, len(ids), id, len(reports))
		}
	}
	return reports
}

// A child process runs one test of this package again, with a word from its parent.
const childVariable = "FAULTS_CHILD"

func child(t *testing.T, word string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), self, "-test.run="+pattern, "-test.v", "-test.timeout=5m", fmt.Sprint("-full=", *full))
	cmd.Env = append(os.Environ(), childVariable+"="+word)
	return cmd
}

// alone reports whether the test now has a process to itself. If not, it has run
// the test in one, and the caller should return.
func alone(t *testing.T, prepare ...func(*exec.Cmd)) bool {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		return true
	}
	t.Parallel()
	cmd := child(t, "alone")
	for _, p := range prepare {
		p(cmd)
	}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil && cmd.SysProcAttr != nil {
		t.Skip("this machine does not allow such a child process:", err)
	} else {
		check(t, err)
	}
	err := cmd.Wait()
	t.Log("\n" + output.String())
	check(t, err)
	if !strings.Contains(output.String(), "--- PASS: "+t.Name()+" ") {
		t.Skip("the child process skipped the test")
	}
	return false
}
