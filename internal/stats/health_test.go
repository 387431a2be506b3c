package stats_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
)

func wantHealth(t *testing.T, set *stats.Set, state string, parts ...string) {
	t.Helper()
	h := set.Snapshot().Health()
	if h.State != state || strings.Contains(h.Summary, "\n") || !strings.HasSuffix(h.Summary, ".") {
		t.Errorf("health is %+v, want %s in one sentence", h, state)
	}
	for _, part := range parts {
		if !strings.Contains(h.Summary, part) {
			t.Errorf("%q lacks %q", h.Summary, part)
		}
	}
}

func TestLimitsAndChoicesAreHealthy(t *testing.T) {
	var set stats.Set
	set.Total("uptime_seconds", "", func() float64 { return 100 })
	set.Total("cpu_seconds", "", func() float64 { return 1.5 })
	set.Gauge("disk_bytes", "", func() float64 { return 5 << 20 })
	set.Counter("dropped_log_lines", "").Add(900)
	set.Counter("dropped_captures", "").Add(2500)
	set.SetSource("native", false, "Config.Native is not set")
	set.SetSource("timeline", false, "stepped back")
	wantHealth(t, &set, stats.OK, "Healthy", "1.50% of one CPU", "5.0 MiB of disk", "nothing to do")
}

func TestFailingDestinationsDegradeUntilTheyWork(t *testing.T) {
	for _, name := range []string{stats.DiskSource, "s3", "s3://other/bucket", "sink 1 (*main.mail)"} {
		var set stats.Set
		set.SetSource(name, false, "no space\nleft.")
		wantHealth(t, &set, stats.Degraded, "Degraded", "(no space left);")
		if got := set.Snapshot().Health().Unsaved; (got != "") != (name == stats.DiskSource) {
			t.Errorf("with %s off, Unsaved is %q", name, got)
		}
		set.SetSource(name, true, "")
		wantHealth(t, &set, stats.OK)
	}
}

func TestALossCountsForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var set stats.Set
		panics := set.Counter("groupby_panics", "")
		wantHealth(t, &set, stats.OK)
		panics.Add(1)
		wantHealth(t, &set, stats.Degraded, "GroupBy")
		time.Sleep(59 * time.Second)
		wantHealth(t, &set, stats.Degraded)
		time.Sleep(2 * time.Second)
		wantHealth(t, &set, stats.OK)

		panics.Add(1)
		set.NoticeLosses()
		time.Sleep(time.Hour)
		wantHealth(t, &set, stats.OK) // although nobody looked in between
	})
}
