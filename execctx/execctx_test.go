package execctx_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

const beat = 150 * time.Millisecond

func bothSources(t *testing.T, check func(*proftest.Rig) error) {
	for _, mode := range []tailprof.TimelineMode{tailprof.TimelineOff, tailprof.TimelineAlways} {
		rig := proftest.Start(t, tailprof.Config{SLA: 50 * time.Millisecond, CPUBudget: 0.5, Timeline: mode})
		if err := errors.Join(check(rig), rig.Close()); err != nil {
			t.Errorf("with the timeline %v: %v", mode, err)
		}
	}
}

func TestEverythingIsSafeWithoutARequest(t *testing.T) {
	c := execctx.From(t.Context())
	c.SetRoute("/x")
	c.SetStatus("ok")
	c.SetSLA(time.Second)
	c.SetTag("k", "v")
	c.Skip()
	c.Capture()
	_, hasDeadline := c.Deadline()
	_, hasRemaining := c.Remaining()
	if c != nil || c.ID()+c.Name() != "" || c.TraceID().IsValid() || c.SpanID().IsValid() || hasDeadline || hasRemaining {
		t.Error("a nil context has values")
	}
	execctx.Attach(t.Context())()
	child, end := execctx.Child(t.Context(), "phase", time.Hour)
	end()
	if child.Err() == nil {
		t.Error("the child's timeout depends on a request")
	}
}

func ownWork()   { time.Sleep(beat) }
func otherWork() { time.Sleep(beat) }

func TestAttachCreditsAPoolWorker(t *testing.T) {
	tasks := make(chan func())
	defer close(tasks)
	go func() {
		for task := range tasks {
			task()
		}
	}()
	bothSources(t, func(rig *proftest.Rig) error {
		var took time.Duration
		rep := rig.Profile(func(ctx context.Context) {
			done := make(chan struct{})
			tasks <- func() {
				detach := execctx.Attach(ctx)
				took = rig.Dwell("ownWork", ownWork)
				detach()
				detach()
				otherWork()
				close(done)
			}
			<-done
		})
		all := rep.Profile(report.AllView)
		if len(rep.Lanes) < 2 || rep.Lanes[1].Role != report.Attached || proftest.Under(all, "otherWork") > beat/10 {
			return fmt.Errorf("%d lanes, and %v after detaching", len(rep.Lanes), proftest.Under(all, "otherWork"))
		}
		return errors.Join(
			proftest.Covers(rep, "the worker", proftest.Under(all, "ownWork"), took),
			proftest.Covers(rep, "the worker on the critical path", proftest.Under(rep.Profile(report.CriticalView), "ownWork"), took))
	})
}

func TestChildContextsAreNamedPhases(t *testing.T) {
	bothSources(t, func(rig *proftest.Rig) error {
		var loaded, rendered time.Duration
		rep := rig.Profile(func(ctx context.Context) {
			_, end := execctx.Child(ctx, "load", 0)
			loaded = rig.Dwell("ownWork", ownWork)
			end()
			var group sync.WaitGroup
			group.Go(func() {
				_, end := execctx.Child(ctx, "render", time.Hour)
				defer end()
				rendered = rig.Dwell("otherWork", otherWork)
			})
			group.Wait()
		})
		if len(rep.Phases) != 2 || rep.Phases[0].Name != "load" || rep.Phases[1].Start < rep.Phases[0].End {
			t.Fatalf("the phases are %+v", rep.Phases)
		}
		var errs []error
		for _, view := range []report.View{report.AllView, report.CriticalView} {
			byPhase := map[string]time.Duration{}
			for _, s := range rep.Profile(view).Samples {
				byPhase[s.Phase] += time.Duration(s.Value)
			}
			load, render := byPhase["load"], byPhase["render"]
			errs = append(errs, proftest.Covers(rep, "load in "+string(view), load, loaded), proftest.Covers(rep, "render in "+string(view), render, rendered))
			if load > (rep.Duration-rendered)*115/100 || render > (rep.Duration-loaded)*115/100 {
				errs = append(errs, fmt.Errorf("in %s, a phase has the other's time: %v", view, byPhase))
			}
		}
		return errors.Join(errs...)
	})
}

func TestChildDeadlineIsNoLaterThanTheParents(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	_ = rig.Do(ctx, "job", func(ctx context.Context) error {
		for timeout, want := range map[time.Duration]time.Duration{0: time.Hour, time.Minute: time.Minute, 9 * time.Hour: time.Hour} {
			// Even where the context has shed the parent's deadline.
			child, end := execctx.Child(context.WithoutCancel(ctx), "phase", timeout)
			c := execctx.From(child)
			if left, ok := c.Remaining(); !ok || left > want || left < want/2 || c.Name() != "phase" || c.ID() != execctx.From(ctx).ID() {
				t.Errorf("with a timeout of %v, %q has %v left", timeout, c.Name(), left)
			}
			end()
		}
		return nil
	})
}

func TestAnnotationsAreBounded(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	rep := rig.Profile(func(ctx context.Context) {
		c := execctx.From(ctx)
		c.Capture()
		c.SetTag("user", strings.Repeat("x", 10000))
		for i := range 1000 {
			c.SetTag(fmt.Sprint(i), "v")
			_, end := execctx.Child(ctx, "step", 0)
			end()
		}
	})
	if len(rep.Tags) != 32 || len(rep.Tags["user"]) != 512 || len(rep.Phases) != 256 {
		t.Errorf("%d tags, a value of %d bytes, %d phases", len(rep.Tags), len(rep.Tags["user"]), len(rep.Phases))
	}
	if got, want := rig.Figure("dropped_annotations"), 1001-32+1000-256; got != float64(want) {
		t.Errorf("%v drops were counted, want %d", got, want)
	}
}

func TestLogHandlerKeepsTheLastRecords(t *testing.T) {
	var out strings.Builder
	logger := slog.New(execctx.LogHandler(slog.NewTextHandler(&out, nil), 0)).With("a", 1).WithGroup("db").With("b", "two words")
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	rep := rig.Profile(func(ctx context.Context) {
		execctx.From(ctx).Capture()
		for i := range 150 {
			logger.DebugContext(ctx, "query", "n", i)
		}
		logger.InfoContext(ctx, "done")
		logger.Info("not of this request")
	})
	if len(rep.Logs) != 100 || rep.Logs[0].Attrs != `a=1 db.b="two words" db.n=51` || rep.Logs[0].Level != "DEBUG" || rep.Logs[99].Message != "done" {
		t.Errorf("%d records, from %+v", len(rep.Logs), rep.Logs[0])
	}
	if strings.Count(out.String(), "\n") != 2 || logger.Enabled(t.Context(), slog.LevelDebug) {
		t.Errorf("the next handler got:\n%s", out.String())
	}
}
