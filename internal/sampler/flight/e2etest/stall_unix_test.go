//go:build unix

package e2etest

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

const (
	stoppedChild = "TAILPROF_TEST_STOPPED_CHILD"
	stopped      = 600 * ms
)

// Retried, since its subject is real time: telling a stop from a wait for a CPU.
func TestStoppedProcessReadsAsAStallWhileRecording(t *testing.T) {
	if os.Getenv(stoppedChild) != "" {
		rig := proftest.Start(t, usual(threshold))
		var spun time.Duration // with the stop
		rep := rig.Profile(func(context.Context) {
			awaitTimeline(t, rig, true, "recording")
			began := time.Now()
			fmt.Println("computing")
			for before := spun; spun-before < stopped*9/10; before, spun = spun, time.Since(began) {
				phaseCompute(20 * ms)
			}
			phaseSleep(threshold)
		})
		fmt.Println(rep.Verdict)
		computed := proftest.Under(rep.Profile(report.HandlerView), "phaseCompute")
		if !strings.Contains(rep.Verdict, "stalled") || computed > spun-stopped/2 || exactShare(rep) == 0 {
			t.Error(wrong(rep, "%v computing", computed))
		}
		return
	}

	proftest.Retry(t, func() error {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		child.Env = append(os.Environ(), stoppedChild+"=1")
		stdout, err := child.StdoutPipe()
		if err != nil {
			return err
		}
		if err := child.Start(); err != nil {
			return err
		}
		var said []string
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if said = append(said, lines.Text()); lines.Text() == "computing" {
				_ = child.Process.Signal(syscall.SIGSTOP)
				time.Sleep(stopped)
				_ = child.Process.Signal(syscall.SIGCONT)
			}
		}
		if err := child.Wait(); err != nil {
			return fmt.Errorf("%w: %s", err, strings.Join(said, "\n"))
		}
		return nil
	})
}
