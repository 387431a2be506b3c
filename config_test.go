package tailprof_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/sink"
)

func TestInvalidConfigNamesTheField(t *testing.T) {
	for _, c := range []struct {
		field  string
		config tailprof.Config
	}{
		{"SLA", tailprof.Config{SLA: -1}},
		{"SLA", tailprof.Config{SLA: 1, DeadlineOnly: true}},
		{"Fraction", tailprof.Config{Fraction: 1.5}},
		{"Fraction", tailprof.Config{Fraction: math.NaN()}},
		{"DeadlineFloor", tailprof.Config{DeadlineFloor: -1}},
		{"MaxGroups", tailprof.Config{MaxGroups: -1}},
		{"MaxDiskBytes", tailprof.Config{MaxDiskBytes: -1}},
		{"MaxAge", tailprof.Config{MaxAge: -1}},
		{"Period", tailprof.Config{Period: 5}},
		{"Interval", tailprof.Config{Interval: 10}},
		{"CPUBudget", tailprof.Config{CPUBudget: 2}},
		{"MaxGoroutines", tailprof.Config{MaxGoroutines: -1}},
		{"Timeline", tailprof.Config{Timeline: 7}},
		{"Sinks[0]", tailprof.Config{Sinks: []sink.Sink{nil}}},
		{"Sinks[0]", tailprof.Config{Sinks: []sink.Sink{sink.Func(nil)}}},
		{"AppPackages", tailprof.Config{AppPackages: []string{""}}},
		{"AppPackages", tailprof.Config{AppPackages: []string{"./internal/..."}}},
		{"BaseURL", tailprof.Config{BaseURL: "localhost:6060"}},
		{"BaseURL", tailprof.Config{BaseURL: "http://me:hunter2@host"}},
	} {
		_, err := tailprof.New(c.config)
		if err == nil || !strings.Contains(err.Error(), "Config."+c.field) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: the error is %v", c.field, err)
		}
	}
}

func TestBadEnvironmentNamesTheVariable(t *testing.T) {
	for name, value := range map[string]string{
		"TAILPROF": "maybe", "TAILPROF_TIMELINE": "sometimes", "TAILPROF_SLA": "500", "TAILPROF_BASE_URL": "host", "TAILPROF_DIR": "/dev/null/x",
		"TAILPROF_APP_PACKAGES": "example.com/shop, https://example.com/lib",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if _, err := tailprof.New(tailprof.Config{}); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestEnvironmentOverridesConfig(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TAILPROF_DIR", dir)
	t.Setenv("TAILPROF_SLA", " 2 MS\r")
	t.Setenv("TAILPROF_BASE_URL", "https://admin.example/")
	t.Setenv("TAILPROF_TIMELINE", "OFF")
	t.Setenv("OTEL_SERVICE_NAME", "shop")
	t.Setenv("TAILPROF_BUILD", "v2")
	t.Setenv("TAILPROF_APP_PACKAGES", "example.com/shop/..., main,")
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour, Build: "v1"})
	rep := rig.Profile(func(context.Context) { time.Sleep(2 * time.Millisecond) })
	if rep.Service != "shop" || rep.Build != "v2" || rep.Threshold != time.Millisecond {
		t.Errorf("service %q, build %q, threshold %v", rep.Service, rep.Build, rep.Threshold)
	}
	if timeline := rig.Status().Sources["timeline"]; timeline.On || !strings.Contains(timeline.Why, "TAILPROF_TIMELINE") {
		t.Errorf("the timeline is %+v", timeline)
	}
	proftest.Eventually(t, "the request is saved and logged", func() bool {
		return len(filesIn(t, dir, ".pb.gz")) == 1 && strings.Contains(rig.Log(), "https://admin.example/profiles/requests/"+rep.ID)
	})
	t.Setenv("TAILPROF_SERVICE", "till")
	if rep := proftest.Start(t, tailprof.Config{Service: "other"}).Profile(forced); rep.Service != "till" {
		t.Errorf("service %q", rep.Service)
	}
}

func TestTildeInDirIsHomeUnlessSuchAFolderExists(t *testing.T) {
	home, work := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(work)
	if err := os.MkdirAll("~/old", 0o700); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{"~/new": home + "/new", "~/old": work + "/~/old", "~other": work + "/~other"} {
		t.Setenv("TAILPROF_DIR", dir)
		proftest.Start(t, tailprof.Config{Timeline: tailprof.TimelineOff}).Profile(forced)
		proftest.Eventually(t, "a profile is in "+want, func() bool { return len(filesIn(t, want, ".pb.gz")) == 1 })
	}
}

func TestSwitchedOffProfilerDoesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TAILPROF", "Off")
	off, err := tailprof.New(tailprof.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	for _, prof := range []*tailprof.Profiler{off, nil} {
		url := proftest.Serve(t, middleware.HTTP(prof)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "id:"+execctx.From(r.Context()).ID())
		})))
		if _, body := proftest.Get(t, url); body != "id:" {
			t.Errorf("the handler said %q", body)
		}
		if err := prof.Do(t.Context(), "job", func(context.Context) error { return io.EOF }); err != io.EOF { //nolint:errorlint // it must be the very error
			t.Errorf("Do returned %v", err)
		}
		if status, body := proftest.Get(t, proftest.Serve(t, prof.Handler())); status != http.StatusServiceUnavailable || !strings.Contains(body, "TAILPROF=off") {
			t.Errorf("/profiles: %d %s", status, body)
		}
		if err := prof.Close(); err != nil || len(filesIn(t, dir, "")) > 0 {
			t.Errorf("Close returned %v, or files were written", err)
		}
	}
}

func TestThresholdFollowsTheDeadline(t *testing.T) {
	threshold := func(config tailprof.Config, timeout time.Duration) (time.Duration, string) {
		rig := proftest.Start(t, config)
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		_ = rig.Do(ctx, "job", func(context.Context) error { time.Sleep(70 * time.Millisecond); return nil })
		rep := rig.Next()
		return rep.Threshold, rep.ThresholdSource + "; " + rep.Cancelled
	}
	if got, why := threshold(tailprof.Config{SLA: 100 * time.Millisecond}, time.Hour); got != 50*time.Millisecond || !strings.Contains(why, "SLA") {
		t.Errorf("a far deadline gives %v: %s", got, why)
	}
	if got, why := threshold(tailprof.Config{}, -time.Hour); got != 10*time.Millisecond || !strings.Contains(why, "floor") || !strings.Contains(why, "deadline exceeded") {
		t.Errorf("a deadline that has passed gives %v: %s", got, why)
	}
	if got, why := threshold(tailprof.Config{DeadlineOnly: true, Fraction: 0.001}, time.Minute); got > 60*time.Millisecond || got < 50*time.Millisecond || !strings.Contains(why, "deadline") {
		t.Errorf("the deadline alone gives %v: %s", got, why)
	}
	rig := proftest.Start(t, tailprof.Config{DeadlineOnly: true, Fraction: 0.001})
	_ = rig.Do(t.Context(), "job", func(context.Context) error { time.Sleep(20 * time.Millisecond); return nil })
	if rig.Figure("slow_requests") != 0 {
		t.Error("a request with no deadline was slow")
	}
}

func TestAccess(t *testing.T) {
	status := func(authorize func(*http.Request) bool, header ...string) (direct, public int) {
		rig := proftest.Start(t, tailprof.Config{Authorize: authorize})
		direct, _ = proftest.Get(t, rig.Pages+"/", header...)
		public, _ = proftest.Get(t, rig.Serve(rig.Handler(), middleware.WithSkip(func(*http.Request) bool { return len(header) > 0 }))+"/profiles/", header...)
		if authorize == nil && len(rig.Groups()) != 0 {
			t.Error("a request for /profiles was profiled")
		}
		return direct, public
	}
	for name, c := range map[string]struct {
		authorize      func(*http.Request) bool
		header         []string
		direct, public int
	}{
		"default":          {nil, nil, 200, 403},
		"default, skipped": {nil, []string{"X-Any", "1"}, 200, 403},
		"forwarded":        {nil, []string{"X-Forwarded-For", "127.0.0.1"}, 403, 403},
		"loopback":         {tailprof.AllowLoopback, nil, 200, 200},
		"no secret":        {tailprof.AllowSecret("s3"), nil, 403, 403},
		"secret":           {tailprof.AllowSecret("s3"), []string{"Authorization", "Bearer s3"}, 200, 200},
	} {
		if direct, public := status(c.authorize, c.header...); direct != c.direct || public != c.public {
			t.Errorf("%s: %d direct and %d on the public port", name, direct, public)
		}
	}
}
