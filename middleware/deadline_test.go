package middleware_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

// tellTimeLeft answers with the observed time left, and whether it is enforced.
func tellTimeLeft(w http.ResponseWriter, r *http.Request) {
	left, _ := execctx.From(r.Context()).Remaining()
	_, enforced := r.Context().Deadline()
	fmt.Fprint(w, int64(left), enforced)
}

// expectTimeLeft allows for the time that a call takes. Wanting 0 means none.
func expectTimeLeft(t *testing.T, url string, want time.Duration, wantEnforced bool, header ...string) {
	t.Helper()
	status, body := proftest.Get(t, url, header...)
	var left time.Duration
	var enforced bool
	_, _ = fmt.Sscan(body, &left, &enforced)
	if status != http.StatusOK || left > want || left < want-want/20 || enforced != wantEnforced {
		t.Errorf("%.80q: status %d, %v left, enforced %v; want %v, enforced %v", header, status, left, enforced, want, wantEnforced)
	}
}

func malformedDeadlines(rig *proftest.Rig) int {
	var status struct{ Figures map[string]float64 }
	rig.JSON("/status?format=json", &status)
	return int(status.Figures["malformed_deadline_headers"])
}

func TestDeadlineHeadersAreReadAndClamped(t *testing.T) {
	const least, most = time.Minute, 100 * time.Hour
	rig := proftest.Start(t, tailprof.Config{})
	url := rig.Serve(http.HandlerFunc(tellTimeLeft), middleware.WithDeadlineHeaders(middleware.Deadlines{Min: least, Max: most}))
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).Unix()-1, 10)
	for _, c := range []struct {
		want      time.Duration
		malformed int
		header    []string
	}{
		{0, 0, nil},
		{2 * time.Hour, 0, []string{"grpc-timeout", "2H"}},
		{5 * time.Minute, 0, []string{"grpc-timeout", "5M"}},
		{300 * time.Second, 0, []string{"GRPC-TIMEOUT", "300S"}},
		{300 * time.Second, 0, []string{"grpc-timeout", "300000m"}},
		{90 * time.Second, 0, []string{"grpc-timeout", "90000000u"}},
		{time.Hour, 0, []string{"Connect-Timeout-Ms", "3600000"}},
		{time.Hour, 0, []string{"x-envoy-expected-rq-timeout-ms", "3600000"}},
		{0, 0, []string{"x-envoy-expected-rq-timeout-ms", "0"}},
		{time.Hour, 0, []string{"request-timeout", "3600000"}},
		{250 * time.Second, 0, []string{"request-timeout", "250000000000 n"}},
		{time.Hour, 0, []string{"request-deadline", inAnHour}},
		{time.Hour, 0, []string{"request-deadline", inAnHour + " 999999999", "request-timeout", "5 M"}},
		{5 * time.Minute, 1, []string{"request-deadline", "tomorrow", "request-timeout", "5 M"}},

		// The earliest counts.
		{5 * time.Minute, 0, []string{"grpc-timeout", "1H", "grpc-timeout", "5M", "Connect-Timeout-Ms", "3600000"}},
		{5 * time.Minute, 1, []string{"grpc-timeout", "1H, soon, 5M"}},
		{time.Hour, 392, slices.Repeat([]string{"grpc-timeout", "1H"}, 400)}, // Go 1.27 itself refuses more than 500

		// Expired and enormous.
		{least, 0, []string{"grpc-timeout", "1n"}},
		{least, 0, []string{"Connect-Timeout-Ms", "0"}},
		{least, 0, []string{"x-envoy-expected-rq-timeout-ms", "1"}},
		{least, 0, []string{"request-deadline", "1"}},
		{most, 0, []string{"grpc-timeout", "99999999H"}},
		{most, 0, []string{"Connect-Timeout-Ms", "9999999999"}},
		{most, 0, []string{"request-timeout", strings.Repeat("9", 40)}},
		{most, 0, []string{"request-deadline", strings.Repeat("9", 40) + " 9"}},

		{0, 1, []string{"grpc-timeout", "300"}},
		{0, 1, []string{"grpc-timeout", "300s"}},
		{0, 1, []string{"grpc-timeout", "123456789m"}},
		{0, 1, []string{"Connect-Timeout-Ms", "12345678901"}},
		{0, 1, []string{"request-timeout", "-5"}},
		{0, 1, []string{"request-timeout", ""}},
		{0, 1, []string{"request-timeout", strings.Repeat("1", 100_000)}},
	} {
		before := malformedDeadlines(rig)
		expectTimeLeft(t, url, c.want, false, c.header...)
		if counted := malformedDeadlines(rig) - before; counted != c.malformed {
			t.Errorf("%.80q: %d counted as malformed, want %d", c.header[:2], counted, c.malformed)
		}
	}
}

func TestDeadlineHeadersAreIgnoredByDefault(t *testing.T) {
	expectTimeLeft(t, proftest.Start(t, tailprof.Config{}).Serve(http.HandlerFunc(tellTimeLeft)), 0, false, "grpc-timeout", "1H")
}

func TestAHeaderCannotExtendTheContextsDeadline(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	profiled := middleware.HTTP(rig.Profiler, middleware.WithDeadlineHeaders(middleware.Deadlines{}))(http.HandlerFunc(tellTimeLeft))
	expectTimeLeft(t, proftest.Serve(t, http.TimeoutHandler(profiled, time.Minute, "")), time.Minute, true, "grpc-timeout", "5M")
}

func TestAnObservedDeadlineJudgesButDoesNotCancel(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	url := rig.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(150 * time.Millisecond)
		fmt.Fprint(w, r.Context().Err())
	}), middleware.WithDeadlineHeaders(middleware.Deadlines{}))
	if _, body := proftest.Get(t, url, "grpc-timeout", "1n"); body != "<nil>" {
		t.Errorf("the context's error is %s", body)
	}
	if r := rig.Next(); r.Threshold > 50*time.Millisecond || !strings.Contains(r.ThresholdSource, "deadline") {
		t.Errorf("the threshold is %v: %s", r.Threshold, r.ThresholdSource)
	}
}

func TestExpiredDeadlinesDoNotMakeFastRequestsSlow(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	url := rig.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Millisecond) }),
		middleware.WithDeadlineHeaders(middleware.Deadlines{}))
	for range 100 {
		proftest.Get(t, url, "grpc-timeout", "1n", "request-deadline", "1")
	}
	for _, saved := range rig.List("/") {
		if saved.DurationMS < 25 { // a busy machine can make one truly slow
			t.Errorf("saved %+v", saved)
		}
	}
}

func TestAnEnforcedDeadlineCancelsEvenWithTheProfilerOff(t *testing.T) {
	wait := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(proftest.Patience):
		}
		fmt.Fprint(w, r.Context().Err())
	})
	for _, prof := range []*tailprof.Profiler{proftest.Start(t, tailprof.Config{}).Profiler, nil} {
		enforce := middleware.HTTP(prof, middleware.WithDeadlineHeaders(middleware.Deadlines{Enforce: true}))
		start := time.Now()
		_, body := proftest.Get(t, proftest.Serve(t, enforce(wait)), "Connect-Timeout-Ms", "1")
		if took := time.Since(start); body != context.DeadlineExceeded.Error() || took < 100*time.Millisecond {
			t.Errorf("after %v: %s", took, body)
		}
		expectTimeLeft(t, proftest.Serve(t, enforce(http.HandlerFunc(tellTimeLeft))), 0, false)
	}
}

func TestTransportPassesTheTimeLeftToTheNextService(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	deadlines := middleware.WithDeadlineHeaders(middleware.Deadlines{})
	next := rig.Serve(http.HandlerFunc(tellTimeLeft), deadlines)
	for name, c := range map[string]struct {
		timeout, clientTimeout time.Duration
		detach                 bool
		want                   time.Duration
	}{
		"the caller's deadline":       {want: 5 * time.Minute},
		"a shorter child":             {timeout: time.Minute, want: time.Minute},
		"a longer child":              {timeout: time.Hour, want: 5 * time.Minute},
		"the client's own timeout":    {clientTimeout: time.Minute, want: time.Minute},
		"work that outlives the call": {detach: true},
	} {
		t.Run(name, func(t *testing.T) {
			front := rig.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ctx, end := execctx.Child(r.Context(), "call", c.timeout)
				defer end()
				if c.detach {
					ctx = context.WithoutCancel(ctx)
				}
				out, _ := http.NewRequestWithContext(ctx, http.MethodGet, next, nil)
				resp, err := (&http.Client{Transport: middleware.Transport(nil), Timeout: c.clientTimeout}).Do(out)
				if err != nil {
					t.Error(err)
					return
				}
				defer resp.Body.Close()
				var left int64
				_, _ = fmt.Fscan(resp.Body, &left)
				fmt.Fprint(w, left, false)
			}), deadlines)
			expectTimeLeft(t, front, c.want, false, "grpc-timeout", "5M")
		})
	}
}

type headerRecorder struct{ sent http.Header }

func (h *headerRecorder) RoundTrip(r *http.Request) (*http.Response, error) {
	h.sent = r.Header
	return httptest.NewRecorder().Result(), nil
}

func TestTransportSpeaksTheCallsProtocol(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	const hour = "3[56]" // the first digits of about an hour in milliseconds
	for _, c := range []struct {
		url    string
		header http.Header
		want   map[string]string
	}{
		{"/", http.Header{}, map[string]string{"Request-Timeout": hour}},
		{"/", http.Header{"Content-Type": {"Application/gRPC+proto"}}, map[string]string{"Request-Timeout": hour, "Grpc-Timeout": hour}},
		{"/", http.Header{"Connect-Protocol-Version": {"1"}}, map[string]string{"Request-Timeout": hour, "Connect-Timeout-Ms": hour}},
		{"/?connect=v1", http.Header{}, map[string]string{"Request-Timeout": hour, "Connect-Timeout-Ms": hour}},
		{"/", http.Header{"Grpc-Timeout": {"7S"}}, map[string]string{"Request-Timeout": "7000$", "Grpc-Timeout": "7000m$"}},
		{ // as a reverse proxy copies them
			"/", http.Header{"X-Envoy-Expected-Rq-Timeout-Ms": {"9000000"}, "Request-Deadline": {"9000000000"}},
			map[string]string{"Request-Timeout": hour, "X-Envoy-Expected-Rq-Timeout-Ms": hour},
		},
	} {
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
		r.Header = c.header.Clone()
		var base headerRecorder
		resp, err := middleware.Transport(&base).RoundTrip(r)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		for _, name := range []string{"Request-Timeout", "Request-Deadline", "Grpc-Timeout", "Connect-Timeout-Ms", "X-Envoy-Expected-Rq-Timeout-Ms"} {
			if got, want := base.sent.Get(name), c.want[name]; (got == "") != (want == "") || !regexp.MustCompile("^"+want).MatchString(got) {
				t.Errorf("%s with %v: %s is %q, want %q", c.url, c.header, name, got, want)
			}
		}
		if fmt.Sprint(r.Header) != fmt.Sprint(c.header) {
			t.Errorf("the caller's header became %v", r.Header)
		}
	}
}
