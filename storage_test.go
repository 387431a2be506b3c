package tailprof_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/sink"
)

func forced(ctx context.Context) { execctx.From(ctx).Capture() }

func TestFilesOfASlowRequestAndOfThePeriod(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	_ = rig.Do(t.Context(), "fast", func(context.Context) error { return nil })
	rep := rig.Profile(forced)
	if err := rig.Close(); err != nil {
		t.Fatal(err)
	}
	for suffix, want := range map[string]int{rep.ID + ".pb.gz": 1, ".ssdump2.gz": 1, ".ssdump3.gz": 1, ".pb.gz": 2} {
		if got := filesIn(t, rig.Dir, suffix); len(got) != want {
			t.Errorf("files *%s: %q", suffix, got)
		}
	}
	if log := rig.Log(); !strings.Contains(log, "url="+rig.Pages+"/requests/"+rep.ID) || !strings.Contains(log, "verdict=") {
		t.Errorf("the log is %q", log)
	}
}

func TestFinalFileReplacesThePartialOne(t *testing.T) {
	config := brisk()
	config.GroupBy = func(r grouping.Request) string { return r.Route }
	rig := proftest.Start(t, config)
	hang := func(then func(*execctx.Context)) (id string) {
		_ = rig.Do(t.Context(), "before", func(ctx context.Context) error {
			id = execctx.From(ctx).ID()
			proftest.Eventually(t, "a partial profile is saved", func() bool { return len(filesIn(t, rig.Dir, id+".pb.gz")) == 1 })
			if _, page := proftest.Get(t, rig.Pages+"/requests/"+id+"?format=json"); !strings.Contains(page, `"state":"running"`) {
				t.Errorf("the running request reads %.300s", page)
			}
			then(execctx.From(ctx))
			return nil
		})
		return id
	}
	skipped := hang((*execctx.Context).Skip)
	id := hang(func(c *execctx.Context) { c.SetRoute("after") })
	proftest.Eventually(t, "only the final file is left", func() bool {
		files := filesIn(t, rig.Dir, ".pb.gz")
		return len(files) == 1 && strings.Contains(files[0], id) && strings.Contains(files[0], "after")
	})
	if saved := rig.List("/"); len(saved) != 1 || saved[0].State != "done" || saved[0].ID == skipped {
		t.Errorf("the list is %+v", saved)
	}
}

func TestHostileGroupKeys(t *testing.T) {
	keys := []string{"../../x", "<script>alert(1)</script>", "", strings.Repeat("é", 5000), "a\x00\xff\n", ".", "CON"}
	parent := t.TempDir()
	config := brisk()
	config.Dir = filepath.Join(parent, "a", "b")
	next := make(chan string, 2)
	config.GroupBy = func(grouping.Request) string { return <-next }
	rig := proftest.Start(t, config)
	for _, key := range keys {
		next <- key
		next <- key
		rep := rig.Profile(forced)
		for _, route := range []string{"/?", "/groups?", "/requests/" + rep.ID + "?", "/groups?key=" + url.QueryEscape(rep.Group) + "&"} {
			status, page := proftest.Get(t, rig.Pages+route, "Accept", "text/html")
			if status != http.StatusOK || strings.Contains(page, "<script>alert") {
				t.Errorf("key %.20q, %.40s: status %d, or markup got through", key, route, status)
			}
		}
	}
	saved, files := rig.List("/"), filesIn(t, parent, ".pb.gz")
	if len(saved) != len(keys) || len(files) != len(keys) {
		t.Errorf("%d requests are listed and %d files saved, want %d", len(saved), len(files), len(keys))
	}
	for _, file := range files {
		if filepath.Dir(filepath.Dir(file)) != config.Dir {
			t.Errorf("%q is not in a group's folder", file)
		}
	}
}

type panickyLog struct{ slog.Handler }

func (panickyLog) Handle(context.Context, slog.Record) error { panic("log") }

func TestFaultsOfUserCodeAreContained(t *testing.T) {
	config := brisk()
	config.GroupBy = func(grouping.Request) string { panic("bad key") }
	config.Sinks = []sink.Sink{
		sink.Func(func(context.Context, sink.Capture) error { panic("bad sink") }),
		sink.Func(func(context.Context, sink.Capture) error { return errors.New("refused") }),
	}
	rig := proftest.Start(t, config)
	for range 2 {
		if rep := rig.Profile(forced); rep.Group != "job" {
			t.Errorf("the group is %q", rep.Group)
		}
	}
	proftest.Eventually(t, "the faults are logged and counted", func() bool {
		log := rig.Log()
		return strings.Contains(log, "bad key") && strings.Contains(log, "bad sink") && strings.Contains(log, "refused") &&
			rig.Figure("dropped_sink_captures") == 4 && rig.Figure("groupby_panics") == 4 && rig.Figure("captured") == 2
	})

	config.Logger = slog.New(panickyLog{slog.Default().Handler()})
	proftest.Start(t, config).Profile(forced)
}

func TestUnusableDirFailsNew(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := tailprof.New(tailprof.Config{Dir: filepath.Join(file, "dir")})
	var cause *os.PathError
	if !errors.As(err, &cause) || !strings.Contains(err.Error(), "Config.Dir") {
		t.Errorf("the error is %v", err)
	}
}

func TestDefaultConfigWorksWithNowhereToWrite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("uses /proc as a place that not even root can write to")
	}
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", "/proc")
	var log strings.Builder
	prof, err := tailprof.New(tailprof.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer prof.Close()
	if !strings.Contains(log.String(), "kept in memory") {
		t.Errorf("the log is %q", log.String())
	}
	_ = prof.Do(t.Context(), "nightly", func(ctx context.Context) error { forced(ctx); return nil })
	pages := proftest.Serve(t, prof.Handler())
	proftest.Eventually(t, "the request is listed", func() bool {
		_, list := proftest.Get(t, pages+"/profiles/")
		return strings.Contains(list, "nightly")
	})
}

func TestSlowRequestCountsThoughPeriodsEndBeforeItIsSaved(t *testing.T) {
	// The timeline hands its evidence over only every 2 s.
	rig := proftest.Start(t, tailprof.Config{Period: 100 * time.Millisecond, Timeline: tailprof.TimelineAlways})
	proftest.Eventually(t, "the timeline records", func() bool { return rig.Figure("timeline_recording") == 1 })
	_ = rig.Do(t.Context(), "rare", func(ctx context.Context) error { forced(ctx); return nil })
	proftest.Eventually(t, "the request is saved", func() bool { return rig.Figure("captured") == 1 })
	for range 30 { // before, during and after a period's end
		if groups := rig.Groups(); groups["rare"] != 1 {
			t.Fatalf("the groups are %v", groups)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
