package sampler_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
)

func TestAGuardInsideARequestTakesNothingFromIt(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: 20 * ms, CPUBudget: 0.5, Timeline: tailprof.TimelineOff})
	var (
		guarded       *sampler.Report
		inside, after time.Duration
	)
	handler := middleware.HTTP(rig.Profiler)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		guarded, _ = sampler.Do(r.Context(), sampler.Config{}, func(_ context.Context, g *sampler.Guard) {
			until(t, func() { inside += rig.Dwell("_test.nap", func() { nap(300 * ms) }) },
				func() error { return near(g.Report(), "_test.nap", inside) })
		})
		after = rig.Dwell("_test.spin", func() { spin(300 * ms) })
	}))
	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	rep := rig.Next()
	all := rep.Profile(report.AllView)
	if err := errors.Join(
		near(guarded, "_test.spin", 0), near(&sampler.Report{Samples: all.Samples}, "(*Guard).run", 0),
		proftest.Covers(rep, "the nap", proftest.Under(all, "_test.nap"), inside),
		proftest.Covers(rep, "the work after it", proftest.Under(all, "_test.spin"), after),
	); err != nil {
		t.Error(err)
	}
}
