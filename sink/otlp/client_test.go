package otlp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/otlp"
)

// wantError wants no error if text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %q", err, text)
	}
}

func partial(rejected int64, message string) http.HandlerFunc {
	return answer(200, &collectorpb.ExportProfilesServiceResponse{
		PartialSuccess: &collectorpb.ExportProfilesPartialSuccess{RejectedProfiles: rejected, ErrorMessage: message},
	})
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first http.HandlerFunc
		posts int
		err   string
	}{
		"429":                {answer(429, nil), 2, ""},
		"502":                {answer(502, nil), 2, ""},
		"503":                {answer(503, nil), 2, ""},
		"504":                {answer(504, nil), 2, ""},
		"hanging up":         {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 2, ""},
		"400":                {answer(400, &status.Status{Message: "bad\nstack"}), 1, `400 Bad Request: "bad\nstack"`},
		"404":                {http.NotFound, 1, "no pipeline for profiles"},
		"413":                {answer(413, nil), 1, "413"},
		"500":                {answer(500, nil), 1, "500"},
		"rejected":           {partial(1, "too old"), 1, `rejected: "too old"`},
		"warning":            {partial(0, "please upgrade"), 1, ""},
		"huge answer":        {partial(1, strings.Repeat("x", 1<<20)), 1, "too large"},
		"redirect":           {answer(307, nil, "Location", "/moved"), 2, ""},
		"redirect to a GET":  {answer(302, nil, "Location", "/login"), 1, "302"},
		"a long Retry-After": {answer(429, nil, "Retry-After", "99999999999999999999"), 1, "no time to wait"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startReceiver(t, c.first)
			wantError(t, save(t, newSink(t, otlp.Config{Endpoint: server.URL})), c.err)
			if posts := server.got(t, c.posts); !proto.Equal(posts[0].export, posts[c.posts-1].export) {
				t.Error("the retry differs")
			}
		})
	}
}

func TestHeadersDoNotFollowARedirectElsewhere(t *testing.T) {
	other := startReceiver(t)
	server := startReceiver(t, answer(307, nil, "Location", other.URL))
	wantError(t, save(t, newSink(t, otlp.Config{Endpoint: server.URL})), "307")
	other.got(t, 0)
}

func TestHungReceiverTimesOutAndTheErrorHasNoSecret(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")
	t.Setenv("OTEL_EXPORTER_OTLP_PROFILES_TIMEOUT", "100")
	server := startReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	err := save(t, newSink(t, otlp.Config{Endpoint: strings.Replace(server.URL, "//", "//secret:secret@", 1) + "?token=secret"}))
	if wantError(t, err, "deadline exceeded"); err != nil && strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
}

// busy is a receiver without a network, for a simulated clock. It always answers 503.
type busy struct {
	retryAfter func() string
	posts      []time.Time
}

func (b *busy) RoundTrip(*http.Request) (*http.Response, error) {
	b.posts = append(b.posts, time.Now())
	return &http.Response{StatusCode: 503, Header: http.Header{"Retry-After": {b.retryAfter()}}, Body: http.NoBody}, nil
}

func busySink(t *testing.T, timeout time.Duration, retryAfter func() string) (*busy, sink.Sink) {
	b := &busy{retryAfter: retryAfter}
	return b, newSink(t, otlp.Config{Endpoint: "http://receiver.invalid", Transport: b, Timeout: timeout})
}

func TestBackoffGrowsAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, s := busySink(t, time.Hour, func() string { return "soon" })
		wantError(t, save(t, s), "after 6 tries")
		for i, most := 1, 500*time.Millisecond; i < len(b.posts); i, most = i+1, 2*most {
			if pause := b.posts[i].Sub(b.posts[i-1]); pause < most/2 || pause > most {
				t.Errorf("pause %d is %v, want up to %v", i, pause, most)
			}
		}
	})
}

func TestRetryAfterHoldsAcrossExports(t *testing.T) {
	for name, retryAfter := range map[string]func() string{
		"seconds": func() string { return "25" },
		"date":    func() string { return time.Now().Add(25 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, s := busySink(t, 0, retryAfter)
				wantError(t, save(t, s), "503")
				wantError(t, save(t, s), "Retry-After")
				time.Sleep(20 * time.Second)
				wantError(t, save(t, s), "503")
				if len(b.posts) != 2 || b.posts[1].Sub(b.posts[0]) != 25*time.Second {
					t.Errorf("posts at %v, want two, 25 s apart", b.posts)
				}
			})
		})
	}
}

func TestCancellingEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := busySink(t, 0, func() string { return "5" })
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		wantError(t, s.Save(ctx, sink.Capture{Report: checkout()}), "canceled")
		if took := time.Since(start); took != time.Second {
			t.Errorf("it took %v", took)
		}
	})
}
