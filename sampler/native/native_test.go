package native_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sampler/native"
	"github.com/tailprof/tailprof/sink"
)

type profiler struct {
	*tailprof.Profiler
	t       *testing.T
	reports chan *report.Report
}

// start fills in a config under which every request of a test is slow.
func start(t *testing.T, config tailprof.Config) profiler {
	p := profiler{t: t, reports: make(chan *report.Report, 16)}
	config.SLA, config.Dir, config.Logger = 100*time.Millisecond, t.TempDir(), slog.New(slog.DiscardHandler)
	if config.Timeline == tailprof.TimelineAuto { // for which a report waits up to 2 s
		config.Timeline = tailprof.TimelineOff
	}
	if config.Native == nil {
		config.Native = native.New(native.Config{})
	}
	if config.Sinks == nil {
		config.Sinks = []sink.Sink{sink.Func(func(_ context.Context, c sink.Capture) error {
			p.reports <- c.Report
			return nil
		})}
	}
	var err error
	if p.Profiler, err = tailprof.New(config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

// startRig is for the tests that keep a request running until it has been seen.
func startRig(t *testing.T, config native.Config) *proftest.Rig {
	return proftest.Start(t, tailprof.Config{SLA: 100 * time.Millisecond, CPUBudget: 0.5, Timeline: tailprof.TimelineOff, Native: native.New(config)})
}

func (p profiler) next() *report.Report {
	p.t.Helper()
	select {
	case r := <-p.reports:
		if err := reporttest.Check(r); err != nil {
			p.t.Fatal(err)
		}
		return r
	case <-time.After(30 * time.Second):
		p.t.Fatal("no report came")
		return nil
	}
}

func (p profiler) run(name string, job func(context.Context)) {
	_ = p.Do(context.Background(), name, func(ctx context.Context) error { job(ctx); return nil })
}

// timeIn returns the time of the stacks that hold the parts of a folded stack, in order.
func timeIn(p *report.Profile, parts ...string) (total time.Duration) {
	for _, s := range p.Samples {
		rest, found := nativetest.Fold(s.Stack), true
		for i := 0; found && i < len(parts); i++ {
			_, rest, found = strings.Cut(rest, parts[i])
		}
		if found {
			total += time.Duration(s.Value)
		}
	}
	return total
}

func near(what string, got, want time.Duration) (complaint string) {
	if (got - want).Abs() > want*15/100 {
		return fmt.Sprintf("%s has %v, not %v. ", what, got, want)
	}
	return ""
}

// retry is only for checks of accuracy in real time, which a busy machine can spoil.
func retry(t *testing.T, check func() (complaint string, p *report.Profile)) {
	t.Helper()
	for try := 1; ; try++ {
		complaint, p := check()
		if complaint == "" {
			return
		}
		t.Log(complaint)
		if try == 5 {
			for _, s := range p.Samples {
				t.Log(time.Duration(s.Value), s.State, nativetest.Fold(s.Stack))
			}
			t.FailNow()
		}
	}
}

func needsFastPath(t *testing.T) {
	if !label.Fast() {
		t.Skip("cgo calls are not found on the portable path")
	}
}

// Retried, since its subject is real time: how exact the time in C is.
func TestComputingAndSleepingGetTheirTime(t *testing.T) {
	needsFastPath(t)
	lib := nativetest.Load(t, "work.c")
	for name, mode := range map[string]tailprof.TimelineMode{"ticks": tailprof.TimelineOff, "timeline": tailprof.TimelineAlways} {
		t.Run(name, func(t *testing.T) {
			p := start(t, tailprof.Config{Timeline: mode})
			server := httptest.NewServer(middleware.HTTP(p.Profiler)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				lib.Call("compute_then_doze", 400_000)
			})))
			defer server.Close()
			retry(t, func() (complaint string, profile *report.Profile) {
				resp, err := server.Client().Get(server.URL)
				if err != nil {
					t.Fatal(err)
				}
				resp.Body.Close()
				r := p.next()
				profile = r.Profile(report.CriticalView)
				for i, function := range []string{"compute", "doze"} {
					got, truth := timeIn(profile, t.Name()[:10], "runtime.cgocall;", "compute_then_doze;"+function+";"), time.Duration(lib.Call("time_taken", int64(i)))*time.Microsecond
					t.Logf("%s: %v of %v", function, got, truth)
					complaint += near(function, got, truth)
				}
				if !slices.ContainsFunc(r.Critical, func(iv report.Interval) bool { return iv.State == report.Syscall && iv.Reason == "clock_nanosleep" }) {
					complaint += "No interval is in clock_nanosleep."
				}
				return complaint, profile
			})
		})
	}
}

func TestBlocklistHidesFramesAndKeepsTheirTime(t *testing.T) {
	needsFastPath(t)
	lib := nativetest.Load(t, "work.c")
	rig := startRig(t, native.Config{Blocklist: []string{"libc", "vdso"}})
	var slept time.Duration
	r := rig.Profile(func(context.Context) { slept = rig.Dwell("doze", func() { lib.Call("doze", 300_000) }) })
	profile := r.Profile(report.CriticalView)
	if timeIn(profile, "nanosleep") > 0 {
		t.Error("libc's frames are shown")
	}
	if err := proftest.Covers(r, "doze", timeIn(profile, "doze;"), slept); err != nil {
		t.Error(err)
	}
}

func threadLanes(r *report.Report) []report.Lane {
	return slices.DeleteFunc(slices.Clone(r.Lanes), func(l report.Lane) bool { return l.Role != report.Thread })
}

// Only the check of real time is retried: how exactly the thread's two phases are timed.
func TestThreadAppearsOnlyInItsRequest(t *testing.T) {
	lib := nativetest.Load(t, "threads.cc")
	p := start(t, tailprof.Config{})
	retry(t, func() (string, *report.Profile) {
		var both sync.WaitGroup
		for name, handle := range map[string]func(context.Context) native.Handle{
			"attaches": native.HandleOf, "does not": func(context.Context) native.Handle { return 0 },
		} {
			both.Go(func() { p.run(name, func(ctx context.Context) { lib.Call("encode_on_thread", int64(handle(ctx))) }) })
		}
		both.Wait()
		with, without := p.next(), p.next()
		if with.Name != "attaches" {
			with, without = without, with
		}
		if len(threadLanes(without)) > 0 || timeIn(without.Profile(report.AllView), "codec::") > 0 {
			t.Error("the other request shows the thread")
		}
		if lanes := threadLanes(with); len(lanes) != 1 || lanes[0].Name != "encoder" || lanes[0].ID == 0 {
			t.Errorf("%d lanes of threads", len(lanes))
		}
		if timeIn(with.Profile(report.AllView), "codec::tidy_up") > 0 {
			t.Error("the request shows what the thread did after it detached")
		}
		critical := with.Profile(report.CriticalView)
		return near("encode", timeIn(critical, "runtime.cgocall;", "codec::Encoder::encode;"), 200*time.Millisecond) +
			near("flush", timeIn(critical, "runtime.cgocall;", "codec::flush;"), 200*time.Millisecond), critical
	})
}

func TestAttachThreadByID(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	rig := startRig(t, native.Config{})
	lib.Call("hold", 1)
	id := int(lib.Call("start_outer", 1))
	defer lib.Call("join", 0)
	defer lib.Call("hold", 0)
	onThread := func(r *report.Report) time.Duration { return timeIn(r.Profile(report.AllView), "worker_main;outer;") }
	var attached time.Duration
	r := rig.Profile(func(ctx context.Context) {
		start := time.Now()
		detach, err := native.AttachThread(ctx, id)
		if err != nil {
			t.Fatal(err)
		}
		// So long that the last sample before the detach and the first after it hardly matter.
		proftest.Eventually(t, "the thread has been seen for a second", func() bool {
			return rig.Shows(func(r *report.Report) bool {
				return onThread(r) > max(time.Second, time.Since(start)*95/100-r.Process.Stalled)
			})
		})
		detach()
		detach()
		attached = time.Since(start)
		<-time.After(attached / 3)
	})
	if lanes := threadLanes(r); len(lanes) != 1 || lanes[0].ID != uint64(id) {
		t.Errorf("%d lanes of threads", len(lanes))
	}
	if got := onThread(r); got > attached*115/100 || proftest.Covers(r, "the thread", got, attached) != nil {
		t.Errorf("the thread has %v, but was attached for %v", got, attached)
	}
}

func TestAttachingToNothing(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	p := start(t, tailprof.Config{})
	var kept context.Context
	var handle native.Handle
	p.run("job", func(ctx context.Context) {
		kept, handle = ctx, native.HandleOf(ctx)
		if handle == 0 || handle != native.HandleOf(ctx) {
			t.Errorf("handles %d and %d", handle, native.HandleOf(ctx))
		}
		for _, id := range []int{0, -1, os.Getppid()} {
			detach, err := native.AttachThread(ctx, id)
			if detach(); err == nil || !strings.Contains(err.Error(), fmt.Sprint("no thread ", id)) {
				t.Errorf("thread %d: %v", id, err)
			}
		}
	})
	for _, ctx := range []context.Context{kept, context.Background()} {
		detach, err := native.AttachThread(ctx, os.Getpid())
		if detach(); err != nil || native.HandleOf(ctx) != 0 {
			t.Errorf("outside a request: %v, handle %d", err, native.HandleOf(ctx))
		}
	}
	for _, stale := range []int64{int64(handle), 0, -1} {
		if lib.Call("attach_self", stale) != 0 {
			t.Errorf("attached to handle %d", stale)
		}
	}
}

func TestNothingIsInstalledUnlessAskedFor(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	handlers := func() (all []int64) {
		for signal := int64(33); signal <= 64; signal++ {
			all = append(all, lib.Call("handler_of", signal))
		}
		return all
	}
	before := handlers()
	plugin := native.New(native.Config{})
	plain, err := tailprof.New(tailprof.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer plain.Close()
	if !slices.Equal(handlers(), before) {
		t.Fatal("a handler was installed unasked")
	}
	p := start(t, tailprof.Config{Native: plugin})
	if slices.Equal(handlers(), before) {
		t.Error("the test cannot see our handler")
	}
	if p.Close(); !slices.Equal(handlers(), before) {
		t.Error("Close left our handler")
	}
}

func TestStatusSaysWhatIsMissing(t *testing.T) {
	want := "blocked or running"
	switch {
	case runtime.GOOS != "linux" || runtime.GOARCH != "amd64":
		want = "need linux/amd64"
	case !nativetest.Supported:
		want = "without cgo"
	case !label.Fast():
		want = "unless their thread is attached"
	}
	if got := start(t, tailprof.Config{}).status(); !strings.Contains(got, want) {
		t.Errorf("no %q in\n%s", want, got)
	}
}

func (p profiler) status() string {
	server := httptest.NewServer(p.Handler())
	defer server.Close()
	resp, err := server.Client().Get(server.URL + "/profiles/status")
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return string(text)
}

func TestGuardSeesNativeFrames(t *testing.T) {
	needsFastPath(t)
	lib := nativetest.Load(t, "work.c")
	start(t, tailprof.Config{}) // which shares the signal handler
	guard, err := sampler.Start(sampler.Config{Native: native.New(native.Config{})})
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Stop()
	var took time.Duration
	proftest.Eventually(t, "the guard has the time in C", func() bool {
		took += time.Duration(lib.Call("compute", 300_000)) * time.Microsecond
		return near("compute", timeIn(&report.Profile{Samples: guard.Report().Samples}, "runtime.cgocall;", "compute;"), took) == ""
	})
}
