package period_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
)

func TestQuantilesOfMergedPeriodsAreWithinTenPercent(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for scale := 200 * time.Nanosecond; scale < time.Hour; scale = scale * 3 / 2 {
		var (
			periods []*period.Period
			all     []time.Duration
		)
		for range 5 {
			g := period.Group{NormalRequests: 200}
			for range g.NormalRequests {
				d := time.Duration(float64(scale) * (1 + random.ExpFloat64()))
				all = append(all, d)
				g.Durations.Add(period.Bucket(d), 1)
			}
			periods = append(periods, &period.Period{Groups: []period.Group{g}})
		}
		slices.Sort(all)
		sum := period.Merge(periods...).Groups[0].Durations
		for q, want := range map[float64]time.Duration{0.5: all[499], 0.99: all[989]} {
			if got, _ := sum.Quantile(q); math.Abs(float64(got-want)) > 0.0625*float64(want) {
				t.Errorf("quantile %v is %v, want %v", q, got, want)
			}
		}
	}
	if period.Bucket(-1) != 0 || period.Bucket(math.MaxInt64) != period.Buckets-1 {
		t.Error("a bucket is out of range")
	}
}

func TestAPeriodWithoutAHistogramLeavesNoQuantile(t *testing.T) {
	old := &period.Period{Groups: []period.Group{{NormalRequests: 9}}}
	idle := &period.Period{Groups: []period.Group{{}}}
	timed := &period.Period{Groups: []period.Group{{SlowRequests: 1, Durations: period.Histogram{First: 99, Counts: []int64{1}}}}}
	for _, c := range []struct {
		periods []*period.Period
		want    bool
	}{{[]*period.Period{old, timed}, false}, {[]*period.Period{timed, old, timed}, false}, {[]*period.Period{idle, timed, idle}, true}} {
		if _, ok := period.Merge(c.periods...).Groups[0].Durations.Quantile(0.5); ok != c.want {
			t.Errorf("%+v has a quantile: %v", c.periods, ok)
		}
	}
}
