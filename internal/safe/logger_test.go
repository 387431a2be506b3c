package safe_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
)

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

// The bubble fails a test that leaves a goroutine behind.
func TestLogKeepsOrderAndLevelsAndOutlivesAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		log := safe.NewLog(slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
			time.Sleep(time.Second)
			_, text, _ := strings.Cut(strings.TrimSpace(string(line)), "msg=")
			if text == "boom" {
				panic(text)
			}
			lines = append(lines, text)
		}), nil)))
		start := time.Now()
		log.Logger().Info("first")
		log.Logger().Debug("hidden")
		log.Logger().Info("boom")
		log.Logger().WithGroup("g").With("a", 1).Warn("last")
		if waited := time.Since(start); waited > 0 {
			t.Errorf("logging took %v", waited)
		}
		log.Flush(t.Context())
		if got := strings.Join(lines, "; "); got != "first; last g.a=1" {
			t.Errorf("wrote %q", got)
		}
	})
}

func TestLogCountsWhatAStuckLoggerCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		log := safe.NewLog(slog.New(slog.NewTextHandler(writerFunc(func([]byte) { <-stuck }), nil)))
		log.Logger().Info("being written")
		synctest.Wait()
		for range 1000 {
			log.Logger().Info("more")
		}
		if got := log.Dropped(); got != 1000-256 {
			t.Errorf("%v dropped from a full queue", got)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		log.Flush(ctx)
		if got := log.Dropped(); got != 1000 {
			t.Errorf("%v dropped in all", got)
		}
	})
}
