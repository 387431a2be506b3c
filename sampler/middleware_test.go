package sampler_test

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sink"
)

func TestAGuardInsideARequestTakesNothingFromIt(t *testing.T) {
	captured := make(chan *report.Report, 1)
	prof, err := tailprof.New(tailprof.Config{
		SLA: 20 * ms, Dir: t.TempDir(), Timeline: tailprof.TimelineOff, Logger: slog.New(slog.DiscardHandler),
		Sinks: []sink.Sink{sink.Func(func(_ context.Context, c sink.Capture) error {
			captured <- c.Report
			return nil
		})},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer prof.Close()

	var (
		guarded       *sampler.Report
		inside, after time.Duration
	)
	handler := middleware.HTTP(prof)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		guarded, _ = sampler.Do(r.Context(), sampler.Config{}, func(context.Context, *sampler.Guard) { inside = nap(300 * ms) })
		after = spin(300 * ms)
	}))
	retry(t, func() error {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
		request := &sampler.Report{Samples: (<-captured).Profile(report.AllView).Samples}
		return cmp.Or(
			near(guarded, "_test.nap", inside), near(guarded, "_test.spin", 0),
			near(request, "_test.nap", inside), near(request, "_test.spin", after), near(request, "(*Guard).loop", 0),
		)
	})
}
