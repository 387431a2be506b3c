//go:build unix

package tailprof_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func hangOnInput() { _, _ = os.Stdin.Read(make([]byte, 1)) }

// TestChild is the process that other tests stop and kill. It prints the id of
// a request that lasts until its input ends.
func TestChild(t *testing.T) {
	if os.Getenv("TAILPROF_TEST_CHILD") == "" {
		t.Skip("runs only as a child of other tests")
	}
	prof, err := tailprof.New(tailprof.Config{SLA: 100 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer prof.Close()
	_ = prof.Do(t.Context(), "hang", func(ctx context.Context) error {
		sleepABeat(ctx)
		fmt.Println(execctx.From(ctx).ID())
		hangOnInput()
		return nil
	})
}

func startChild(t *testing.T, env ...string) (child *exec.Cmd, id string, finish func()) {
	child = exec.Command(os.Args[0], "-test.run=^TestChild$")
	child.Env = append(append(os.Environ(), "TAILPROF_TEST_CHILD=1", "GORACE=atexit_sleep_ms=0"), env...)
	in, _ := child.StdinPipe()
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Process.Kill(); _ = child.Wait() })
	id, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return child, strings.TrimSpace(id), func() { in.Close(); _ = child.Wait() }
}

func TestHungRequestSurvivesAKill(t *testing.T) {
	dir := t.TempDir()
	child, id, _ := startChild(t, "TAILPROF_DIR="+dir)
	proftest.Eventually(t, "a partial profile is saved", func() bool { return len(filesIn(t, dir, id+".pb.gz")) > 0 })
	_ = child.Process.Kill()
	_ = child.Wait()

	saved := proftest.Start(t, tailprof.Config{Dir: dir}).List("/")
	if len(saved) != 1 || saved[0].ID != id || saved[0].State != "interrupted" || !strings.Contains(saved[0].Verdict, "hangOnInput") {
		t.Errorf("after the restart the list is %+v", saved)
	}
}

// Retried, since its subject is real time: how exactly a stall is measured.
func TestStoppedProcessShowsAsAStall(t *testing.T) {
	for _, timeline := range []string{"off", "always"} {
		proftest.Retry(t, func() error {
			dir := t.TempDir()
			child, id, finish := startChild(t, "TAILPROF_DIR="+dir, "TAILPROF_TIMELINE="+timeline)
			stopped := timed(func() {
				_ = child.Process.Signal(syscall.SIGSTOP)
				time.Sleep(3 * beat)
				_ = child.Process.Signal(syscall.SIGCONT)
			})
			finish()
			data, err := os.ReadFile(filesIn(t, dir, id+".pb.gz")[0])
			if err != nil {
				t.Fatal(err)
			}
			rep, err := pproffmt.DecodeReport(data)
			if err != nil {
				t.Fatal(err)
			}
			return errors.Join(verdictHas(rep, "stalled"),
				proftest.Near("the stall", proftest.Under(rep.Profile(report.CriticalView), report.StalledFrame), stopped, 0.15))
		})
	}
}
