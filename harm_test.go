package tailprof_test

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func TestSavingGoesOnWhileTheLoggerBlocks(t *testing.T) {
	unread, blocked := io.Pipe()
	defer unread.Close()
	rig := proftest.Start(t, tailprof.Config{Timeline: tailprof.TimelineOff, Logger: slog.New(slog.NewTextHandler(blocked, nil))})
	for range 3 {
		_ = rig.Do(t.Context(), "job", func(ctx context.Context) error { forced(ctx); return nil })
	}
	proftest.Eventually(t, "all three are saved", func() bool { return len(filesIn(t, rig.Dir, ".pb.gz")) == 3 })
	if err := rig.Close(); err != nil {
		t.Error(err)
	}
	if lost := rig.Status().Figures["dropped_logger_lines"]; lost == 0 {
		t.Error("the lines that the logger never took are not counted")
	}
}
